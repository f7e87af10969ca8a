"""One command's folder, with the executor that fills it and the writer that mirrors it."""

import contextlib
import os
import shlex
import signal
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from types import TracebackType
from typing import Self

from filelock import FileLock, Timeout

from runner.records.files import write_json
from runner.records.plan import Job, Plan
from runner.settings import InputError, build
from runner.tasks.progress import watch
from runner.tracking.address import UI_PORT, Tracking, resolve_uri, ui_link, without_password
from runner.tracking.writer import Writer
from runner.training.executors import Executor, Submit
from runner.training.prepare import prepare, unfinished_cycle
from runner.training.run import Ended, Run
from runner.training.stop import Interrupted, Stop

_OUTPUTS = ("0", "config.yaml", "run.json", "result.json", "weights.npz", "results.csv", "report.html", "verdict.json")


class Study:
    """Nothing is written until the first trials have passed their checks."""

    def __init__(self, root: Path, plan: Plan, writer: Writer, *, resuming: bool = False) -> None:
        self.root, self.plan, self.writer, self.resuming = root.resolve(), plan, writer, resuming
        if not resuming and (self.root / "plan.json").exists():
            raise InputError(f"{self.root} already holds a run: choose another folder, or {self.resume_command}")
        for name in _OUTPUTS if not resuming else ():
            if (self.root / name).exists():
                raise InputError(f"this would overwrite {self.root / name}: choose another folder")
        self.executor = build("executor", plan.shared["executor"], Executor)
        self.tracking = build("tracking", plan.shared["tracking"], Tracking)
        self.stop = Stop()
        self.failed = False
        self._submit: Submit | None = None
        self._said: set[str] = set()
        self._holdings, self._workers = contextlib.ExitStack(), contextlib.ExitStack()

    def prepare(self, jobs: Sequence[Job], first: int | None = 0) -> list[Run]:
        """Check jobs, and give them folders numbered from `first`; a lone run, with None, gets the study's own."""
        runs = []
        for index, job in enumerate(jobs):
            try:
                runs.append(run := prepare(job, self.root if first is None else self.root / str(first + index)))
                self.executor.capacity(run.trial)
            except InputError as error:
                raise InputError(f"{error}\nin the job {job.name}" if len(jobs) > 1 else error) from None
            self._say_once(f"Data: {run.trial.data.load().describe()}")
            if warning := unfinished_cycle(run.trial):
                self._say_once(f"Warning: {warning}")
        return runs

    def begin(self) -> Submit:
        """Claim the folder, save the plan as it now stands, and start the writer."""
        if self._submit is None:
            self.root.mkdir(parents=True, exist_ok=True)
            try:
                self._holdings.enter_context(FileLock(self.root / ".lock", timeout=0))
            except Timeout:
                raise InputError(f"another process is working on {self.root}") from None
            self._holdings.enter_context(self.stop.on(signal.SIGINT, signal.SIGTERM))
        if not self.resuming:
            self.plan.save(self.root)
        if self._submit is None:
            self.writer.follow(self.root, self.plan.id, self.tracking)
            self._submit = self._workers.enter_context(self.executor.open(self.root, self.stop))
        return self._submit

    def train(self, runs: Sequence[Run], label: str = "Training") -> list[Ended]:
        """Train those of `runs` that have no result yet."""
        submit = self.begin()  # first, since on a cluster it waits for the tasks that an earlier command left
        waiting = [run for run in runs if not run.folder.is_finished]
        for run in waiting:
            if run.folder.is_training():
                raise InputError(f"another process is still training {run.folder.path}")
        if waiting and not self.stop:
            cohorts = self.executor.cohorts(waiting)
            watch(cohorts, submit(cohorts), self.stop, label)
        if self.stop:
            raise Interrupted
        return self.results(runs)

    def results(self, runs: Iterable[Run]) -> list[Ended]:
        trials = [Ended(run, run.folder.result()) for run in runs]
        self.failed |= any(ended.result.outcome in ("failed", "interrupted") for ended in trials)
        return trials

    def attach(self, run: Run, files: Iterable[str]) -> None:
        """Have MLflow keep these files of the study's folder with `run`."""
        trial = str(run.folder.path.relative_to(self.root))
        write_json(self.root / "attachments.json", {"trial": trial, "files": list(files)})

    def command(self, overrides: Sequence[str]) -> str:
        return shlex.join(["python", "-m", "runner", *self.plan.flags, *overrides])

    def path(self, name: str = "") -> str:
        """A path to show: relative, if it lies under the working directory."""
        path = self.root / name
        return os.path.relpath(path) if path.is_relative_to(Path.cwd()) and not self.resuming else str(path)

    @property
    def resume_command(self) -> str:
        return f"python -m runner resume {shlex.quote(self.path())}"

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        with self._holdings:
            try:
                self._workers.__exit__(kind, error, traceback)
                if self._submit is not None:
                    self._report_delivery()
            finally:
                if self._submit is not None and error is not None and not isinstance(error, InputError):
                    print(f"Stopped before the end. To finish: {self.resume_command}", file=sys.stderr)

    def _report_delivery(self) -> None:
        delivery, uri = self.writer.finish(), resolve_uri(self.tracking.uri)
        if delivery.error or delivery.experiment_id is None:
            self.failed |= self.resuming
            print(f"Warning: MLflow lacks some of this ({delivery.error}).", file=sys.stderr)
            print(f"The folder has everything. To deliver the rest: {self.resume_command}", file=sys.stderr)
        elif uri.startswith("http"):
            print(f"MLflow: {ui_link(without_password(uri), delivery.experiment_id, self.plan.id)}")
        else:
            is_usual = uri == resolve_uri(None) == without_password(uri)
            option = "" if is_usual else f" --tracking-uri {shlex.quote(without_password(uri))}"
            link = ui_link(f"http://127.0.0.1:{UI_PORT}", delivery.experiment_id, self.plan.id)
            print(f"MLflow: start `python -m runner ui{option}`, then open\n  {link}")

    def _say_once(self, message: str) -> None:
        if message not in self._said:
            self._said.add(message)
            print(message, file=sys.stderr if message.startswith("Warning") else sys.stdout, flush=True)
