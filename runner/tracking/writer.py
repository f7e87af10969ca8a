"""The command's handle on the writer process, so that training never imports MLflow or waits for it."""

import contextlib
import json
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from runner.tracking.address import Tracking, is_served, mlflow_environment, reveal, settle, sqlite_path
from runner.tracking.views import Outline

LOCK = ".writer.lock"
# Collecting garbage while MLflow's modules load would add a quarter to the time.
_PROGRAM = "import gc; gc.disable(); import runner.tracking.daemon as d; d.main()"
_DEFAULTS = {
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0",  # a blind retry of create_run could make two runs; the writer looks first
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "OPENBLAS_NUM_THREADS": "1",
}


class Delivery(NamedTuple):
    error: str | None  # why MLflow still lacks something
    experiment_id: str | None = None
    run_id: str = ""  # the study's own, or that of a single run


class Writer:
    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._delivery: Delivery | None = None
        self.is_following = False

    def start(self, uri: str) -> subprocess.Popen[bytes]:
        """Start loading, MLflow too if the store needs it. No store is touched before `follow`."""
        needs_mlflow = is_served(uri) or bool((database := sqlite_path(uri)) and not database.exists())
        self._process = self._process or subprocess.Popen(
            [sys.executable, "-c", _PROGRAM, *["early"] * needs_mlflow],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=_DEFAULTS | mlflow_environment(),
            start_new_session=True,  # out of Ctrl-C's reach: it has runs to close
        )
        return self._process

    def follow(self, root: Path, outline: Outline, tracking: Tracking) -> None:
        """Mirror the run folders under `root`, those already there and those to come."""
        orders = _orders(root, tracking) | {"outline": outline, "wait_seconds": tracking.wait_seconds}
        self.is_following = True
        if stdin := self.start(settle(tracking.uri)).stdin:
            with contextlib.suppress(BrokenPipeError):  # it died early, which `finish` reports
                stdin.write(json.dumps(orders).encode() + b"\n")

    @property
    def has_given_up(self) -> bool:
        return self.is_following and self.start("").poll() is not None

    def finish(self) -> Delivery:
        """Wait for the writer to deliver what is left."""
        self._delivery = self._delivery or self._wait()
        return self._delivery

    def _wait(self) -> Delivery:
        process = self.start("")
        output = process.communicate()[0].splitlines()
        if process.returncode or not output:
            return Delivery(f"the writer process ended with status {process.returncode}")
        return Delivery(*json.loads(output[-1]))

    def dismiss(self) -> None:
        """End a writer that was started and never needed."""
        if self._process and not self.is_following:
            self._process.kill()
            self._process.communicate()
            self._process = None


def delete_runs(root: Path, sweep: str, tracking: Tracking) -> int:
    """Delete a study's runs, and return how many there were."""
    orders = _orders(root, tracking) | {"sweep": sweep}
    if (database := sqlite_path(orders["uri"])) and not database.exists():
        return 0
    command, environment = [sys.executable, "-m", "runner.tracking.purge"], _DEFAULTS | mlflow_environment()
    process = subprocess.run(command, input=json.dumps(orders), capture_output=True, text=True, env=environment)
    if process.returncode:
        raise ConnectionError(
            process.stderr.strip().splitlines()[-1].replace(orders["uri"], settle(tracking.uri))[:300]
        )
    return int(process.stdout.split()[-1])


def _orders(root: Path, tracking: Tracking) -> dict[str, str]:
    return {"root": str(root), "uri": reveal(settle(tracking.uri)), "experiment": tracking.experiment}
