"""The command's handle on the writer process, so that training never imports MLflow or waits for it."""

import contextlib
import json
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from runner.tracking.address import Tracking, mlflow_environment, resolve_uri

# Collecting garbage while MLflow's modules load would add a quarter to the time.
_PROGRAM = "import gc; gc.disable(); import runner.tracking.daemon as d; d.main()"
_DEFAULTS = {
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0",  # a blind retry of create_run could make two runs; the writer looks first
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "OPENBLAS_NUM_THREADS": "1",
}


class Delivery(NamedTuple):
    error: str | None  # why MLflow still lacks something
    experiment_id: str | None = None


class Writer:
    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._following = False

    def start(self) -> subprocess.Popen[bytes]:
        """Start importing MLflow, which takes longer than many runs. No store is touched before `follow`."""
        self._process = self._process or subprocess.Popen(
            [sys.executable, "-c", _PROGRAM],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=_DEFAULTS | mlflow_environment(),
            start_new_session=True,  # out of Ctrl-C's reach: it has runs to close
        )
        return self._process

    def follow(self, root: Path, sweep: str, tracking: Tracking) -> None:
        """Mirror the run folders under `root`, those already there and those to come."""
        orders = vars(tracking) | {"root": str(root), "sweep": sweep, "uri": resolve_uri(tracking.uri)}
        self._following = True
        if stdin := self.start().stdin:
            with contextlib.suppress(BrokenPipeError):  # it died early, which `finish` reports
                stdin.write(json.dumps(orders).encode() + b"\n")

    def finish(self) -> Delivery:
        """Wait for the writer to deliver what is left."""
        process = self.start()
        output = process.communicate()[0].splitlines()
        if process.returncode or not output:
            return Delivery(f"the writer process ended with status {process.returncode}")
        return Delivery(**json.loads(output[-1]))

    def dismiss(self) -> None:
        """End a writer that was started and never needed."""
        if self._process and not self._following:
            self._process.kill()
            self._process.communicate()
