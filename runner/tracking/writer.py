"""The command's handle on the writer process, so that training never imports MLflow or waits for it."""

import contextlib
import json
import select
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import IO, NamedTuple

from runner import masking
from runner.overrides import PROGRAM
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


class Orders(NamedTuple):
    root: str
    outline: Outline
    uri: str  # with its password
    experiment: str
    wait_seconds: float
    secrets: list[str]  # to be masked in all that is sent


class Delivery(NamedTuple):
    error: str | None  # why MLflow still lacks something
    link: str = ""  # to open first, from the # on
    needs_experiment: bool = False  # whether only another experiment can take the rest
    is_final: bool = True


class Writer:
    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._latest: Delivery | None = None
        self._errors: IO[bytes]  # what it prints, which is read only if it dies
        self.is_following = False

    def start(self, uri: str) -> subprocess.Popen[bytes]:
        """Start loading, MLflow too if the store needs it. No store is touched before `follow`."""
        if self._process is None:
            flags = ["-P"] if PROGRAM == ["runner"] else []  # the user's folder may then hold a runner.py of their own
            command, database = [sys.executable, *flags, "-c", _PROGRAM], sqlite_path(uri)
            if is_served(uri) or (database and not database.exists()):
                command.append("early")
            self._errors = tempfile.TemporaryFile()  # noqa: SIM115
            self._process = subprocess.Popen(
                command,
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._errors,
                env=_DEFAULTS | mlflow_environment(),
                start_new_session=True,  # out of Ctrl-C's reach: it has runs to close
            )
        return self._process

    def follow(self, root: Path, outline: Outline, tracking: Tracking) -> None:
        """Mirror the run folders under `root`, those already there and those to come."""
        uri = settle(tracking.uri)
        orders = Orders(str(root), outline, reveal(uri), tracking.experiment, tracking.wait_seconds, [*masking.known()])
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

    def finish(self, error: BaseException | None = None) -> Delivery:
        """Wait for the writer to deliver what is left. `error` is what ends the command."""
        process = self.start("")
        if process.stdout and not process.stdout.closed:
            failure = masking.mask(str(error) or repr(error))[:4000] if isinstance(error, Exception) else ""
            for line in process.communicate(failure.encode(errors="replace"))[0].splitlines():
                self._latest = Delivery(*json.loads(line))
        if self._latest is None or not self._latest.is_final:  # also if Ctrl-C cut an earlier call short
            status = process.wait()
            self._errors.seek(0)
            last_words = self._errors.read().decode(errors="replace").strip().rpartition("\n")[2]
            cause = last_words if status == 1 else f"status {status}"
            self._latest = Delivery(f"the writer process ended with {masking.mask(cause)[:400]}")
        self._errors.close()
        return self._latest

    def dismiss(self) -> None:
        """End a writer that was started and never needed."""
        if self._process and not self.is_following:
            self._process.kill()
            self._process.communicate()
            self._errors.close()
            self._process = None
