"""The command's handle on the writer process, so that training never imports MLflow or waits for it."""

import contextlib
import json
import select
import subprocess
import sys
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from runner import masking
from runner.tracking.address import Tracking, is_served, mlflow_environment, reveal, settle, sqlite_path
from runner.tracking.labels import DESCRIPTION, fitted
from runner.tracking.views import Outline

if TYPE_CHECKING:
    from runner.records.summary import Summary

LOCK = ".writer.lock"
# Collecting garbage while MLflow's modules load would add a quarter to the time.
_PROGRAM = "import gc; gc.disable(); import runner.tracking.daemon as d; d.main()"
_DEFAULTS = {
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0",  # a blind retry of create_run could make two runs; the writer looks first
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "OPENBLAS_NUM_THREADS": "1",
}


class Orders(NamedTuple):
    root: str
    outline: Outline
    uri: str  # with its password
    experiment: str
    wait_seconds: float
    secrets: list[str]  # to be masked in all that is sent
    earlier_tags: dict[str, str]  # what an older release wrote on the study's run


class Delivery(NamedTuple):
    error: str | None  # why MLflow still lacks something
    experiment_id: str | None = None
    run_id: str = ""  # the study's own, or that of a single run
    needs_experiment: bool = False  # whether only another experiment can take the rest
    is_final: bool = True


class Removal(NamedTuple):
    """What became of a study's runs."""

    deleted: int = 0
    elsewhere: int = 0  # they stay, since they were made for another copy of the folder
    registered: int = 0  # they stay, since the model registry refers to them


class Writer:
    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._latest: Delivery | None = None
        self.is_following = False

    def start(self, uri: str) -> subprocess.Popen[bytes]:
        """Start loading, MLflow too if the store needs it. No store is touched before `follow`."""
        if self._process is None:
            command, database = [sys.executable, "-c", _PROGRAM], sqlite_path(uri)
            if is_served(uri) or (database and not database.exists()):
                command.append("early")
            self._process = subprocess.Popen(
                command,
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                env=_DEFAULTS | mlflow_environment(),
                start_new_session=True,  # out of Ctrl-C's reach: it has runs to close
            )
        return self._process

    def follow(self, root: Path, outline: Outline, tracking: Tracking, earlier: "Summary | None" = None) -> None:
        """Mirror the run folders under `root`, those already there and those to come.

        `earlier` is how the study ended before this command, if it did.
        """
        uri = settle(tracking.uri)
        earlier_tags = {}
        if earlier:
            earlier_tags = {"leader": earlier.leader, DESCRIPTION: earlier.description}
        orders = Orders(
            str(root),
            outline,
            reveal(uri),
            tracking.experiment,
            tracking.wait_seconds,
            [*masking.known()],
            fitted(earlier_tags),
        )
        self.is_following = True
        if stdin := self.start(uri).stdin:
            with contextlib.suppress(BrokenPipeError):  # it died early, which `finish` reports
                stdin.write(json.dumps(orders).encode() + b"\n")

    def greeting(self) -> Delivery | None:
        """Where the runs are, once training has gone on for long enough to be watched. It is given once."""
        output = self._process.stdout if self._process and self.is_following else None
        if self._latest or output is None or output.closed or not select.select([output], [], [], 0)[0]:
            return None
        if line := output.readline():
            self._latest = Delivery(*json.loads(line))
        return self._latest if self._latest and not self._latest.is_final else None

    @property
    def has_given_up(self) -> bool:
        return self.is_following and self.start("").poll() is not None

    def finish(self) -> Delivery:
        """Wait for the writer to deliver what is left."""
        process = self.start("")
        if process.stdout and not process.stdout.closed:
            for line in process.communicate()[0].splitlines():
                self._latest = Delivery(*json.loads(line))
        if self._latest is None or not self._latest.is_final:
            self._latest = Delivery(f"the writer process ended with status {process.returncode}")
        return self._latest

    def dismiss(self) -> None:
        """End a writer that was started and never needed."""
        if self._process and not self.is_following:
            self._process.kill()
            self._process.communicate()
            self._process = None


def delete_runs(root: Path, sweep: str, tracking: Tracking) -> Removal:
    """Delete the runs that were made for the folder `root`. Raises `ConnectionError` if that cannot be done."""
    shown = settle(tracking.uri)
    if (database := sqlite_path(shown)) and not database.exists():
        return Removal()
    orders = {"root": str(root), "sweep": sweep, "uri": reveal(shown), "experiment": tracking.experiment}
    command, environment = [sys.executable, "-m", "runner.tracking.purge"], _DEFAULTS | mlflow_environment()
    process = subprocess.run(command, input=json.dumps(orders), capture_output=True, text=True, env=environment)
    if process.returncode:
        last_line = process.stderr.strip().rpartition("\n")[2]
        raise ConnectionError(last_line.replace(orders["uri"], shown)[:400])
    return Removal(*json.loads(process.stdout.splitlines()[-1]))
