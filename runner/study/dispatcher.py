"""Hands a study's jobs to its executor, and watches them until they end."""

import contextlib
import itertools
import math
from collections.abc import Generator, Sequence
from types import TracebackType

from runner.settings import InputError, TrialFailed
from runner.study.holding import Holding
from runner.study.observer import Observer
from runner.study.progress import Ended, watch
from runner.training.executors import Executor, Submit
from runner.training.executors.jobs import Job
from runner.training.executors.workers import Worker


class Dispatcher:
    """Call `open` before `train`, and `close` in any case."""

    def __init__(self, executor: Executor, holding: Holding, observer: Observer) -> None:
        self.executor = executor
        self.holding = holding
        self.observer = observer
        self._has_shown_origin = False
        self._submit: Submit | None = None
        self._first_worker: Worker | None = None
        self._workers = contextlib.ExitStack()

    @property
    def is_open(self) -> bool:
        return self._submit is not None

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

    def train(self, jobs: Sequence[Job], label: str) -> Generator[list[Ended], None, None]:
        """Yields many times a second, with the trials that have ended since."""
        assert self._submit is not None
        self.claim(jobs)
        try:
            for ended in watch(jobs, self._submit(jobs), self.observer, label):
                yield ended
                for trial, outcome, _ in ended:
                    if outcome.state == "failed" and self.executor.fail_fast:
                        raise TrialFailed(f"{outcome.error}{trial.name} failed, and executor.fail_fast is set")
                    if outcome.origin and not self._has_shown_origin:
                        name = trial.metrics[0].val
                        self.observer.say(f"{name} is {outcome.scores.get(name, math.nan):.6g}, from {outcome.origin}")
                        self._has_shown_origin = True
        finally:
            self.observer.progress(None)

    def claim(self, jobs: Sequence[Job]) -> None:
        files, trials, trees = (
            list(itertools.chain(*kind)) for kind in zip(*(job.names() for job in jobs), strict=True)
        )
        self.holding.made.claim(files, trials=trials, trees=trees)
