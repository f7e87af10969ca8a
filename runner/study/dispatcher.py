"""Hands a study's jobs to its executor, and watches them until they end."""

import contextlib
import itertools
from collections.abc import Callable, Sequence
from types import TracebackType

from runner.settings import InputError, TrialFailed
from runner.study.holding import Holding
from runner.study.observer import Observer
from runner.study.progress import duration, watch
from runner.training.executors import Executor, Submit
from runner.training.jobs import Job
from runner.training.workers import Worker


class Dispatcher:
    """Call `open` before `train`, and `close` in any case."""

    def __init__(self, executor: Executor, holding: Holding, observer: Observer) -> None:
        self.executor = executor
        self.holding = holding
        self.observer = observer
        self.pace = 0.0  # seconds for each trial in the latest batch
        self._outlook = ""  # what to say before the next
        self._jobs: Sequence[Job] = ()  # the latest that were handed over
        self._submit: Submit | None = None
        self._first_worker: Worker | None = None
        self._workers = contextlib.ExitStack()

    @property
    def is_open(self) -> bool:
        return self._submit is not None

    @property
    def has_begun_a_job(self) -> bool:
        return any(job.has_begun for job in self._jobs)

    def start_a_worker(self) -> None:
        self._first_worker = self.executor.start_worker()
        if self._first_worker:
            self._workers.callback(self._first_worker.close)

    def open(self) -> None:
        """On a cluster, this waits for the tasks that an earlier command left."""
        root = self.holding.root
        if self.executor.logs:
            self.holding.made.claim(trees=[root / self.executor.logs])
        self._submit = self._workers.enter_context(self.executor.open(root, self.observer.say, self._first_worker))
        if lock := self.holding.busy_trial():
            raise InputError(f"another process is still training in {lock.parent}")

    def close(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        self._workers.__exit__(kind, error, traceback)

    def foretell(self, text: str, trials: int) -> None:
        """Say this before the next jobs. With a count of trials, say it only if their time can be estimated."""
        if not trials:
            self._outlook = text
        elif self.pace:
            self._outlook = f"{text}, which may take {duration(self.pace * trials)}"
        else:
            self._outlook = ""

    def train(self, jobs: Sequence[Job], label: str, meanwhile: Callable[[], None]) -> None:
        assert self._submit is not None
        self.claim(jobs)
        if self._outlook:
            self.observer.say(self._outlook)
            self._outlook = ""
        self._jobs = list(jobs)
        try:
            handles = dict(zip(jobs, self._submit(jobs), strict=True))
            for failure in watch(jobs, list(handles.values()), self.observer, label):
                if failure and self.executor.fail_fast:
                    raise TrialFailed(
                        f"{failure.outcome.error}{failure.trial.name} failed, and executor.fail_fast is set"
                    )
                meanwhile()
        finally:
            self.observer.progress(None)

    def claim(self, jobs: Sequence[Job]) -> None:
        files, trials, trees = (
            list(itertools.chain(*kind)) for kind in zip(*(job.names() for job in jobs), strict=True)
        )
        self.holding.made.claim(files, trials=trials, trees=trees)
