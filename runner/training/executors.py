"""Where cohorts run: how trials are grouped, and the executor for this machine."""

import collections
import contextlib
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Protocol, TypeAlias

from runner.machine import cards, share, usable_cores
from runner.settings import Settings, up_to
from runner.training.loop import train
from runner.training.memory import most_in, total_bytes
from runner.training.run import Run
from runner.training.stop import Stop
from runner.training.trial import Trial
from runner.training.workers import Unsendable, Workers

# BLAS has one number of threads for the whole process, so only one cohort at a time may train in the caller's.
_TRAINING_HERE = threading.Lock()


class Handle(Protocol):
    """A cohort that has been handed over."""

    def done(self) -> bool: ...
    def result(self) -> object: ...


Submit: TypeAlias = Callable[[Sequence[Sequence[Run]]], Sequence[Handle]]
Say: TypeAlias = Callable[[str], None]


@dataclass(frozen=True, kw_only=True)
class Executor(Settings, ABC):
    workers: Annotated[int, up_to(10_000)] | None = None
    fail_fast: bool = False

    @abstractmethod
    def slots(self, trial: Trial) -> int:
        """How many cohorts to spread the trials over, where there are enough."""

    @abstractmethod
    def capacity(self, trial: Trial) -> int:
        """The most such trials in one cohort. Raises `InputError` if even one cannot run."""

    @abstractmethod
    def open(self, root: Path, say: Say) -> AbstractContextManager[Submit]:
        """A function that starts cohorts. Leaving the context makes those still running checkpoint and end."""

    def cohorts(self, runs: Sequence[Run]) -> list[list[Run]]:
        """Group the runs that can be stacked, in cohorts of even size that keep every slot busy."""
        groups = collections.defaultdict[Hashable, list[Run]](list)
        for run in runs:
            groups[run.trial.cohort_key].append(run)
        cohorts = []
        for group in groups.values():
            trial = group[0].trial
            count, slots = -(-len(group) // self.capacity(trial)), -(-self.slots(trial) // len(groups))
            count = min(-(-count // slots) * slots, len(group))
            cohorts += [group[len(group) * i // count : len(group) * (i + 1) // count] for i in range(count)]
        return cohorts


@dataclass(frozen=True, kw_only=True)
class Local(Executor):
    """A process for each core; a lone cohort, or a GPU's, runs in a thread of this process.

    A user's function gets a process even then, so that its crash ends nothing else. Unasked, no two share a GPU.
    """

    def slots(self, trial: Trial) -> int:
        most = max(usable_cores() // trial.backend.threads, 1)
        if trial.function:
            return self.workers or min(len(cards()) or most, most)
        return 1 if trial.backend.exclusive else self.workers or most

    def capacity(self, trial: Trial) -> int:
        return most_in(trial.backend.memory(), trial, self.slots(trial))

    @contextlib.contextmanager
    def open(self, root: Path, say: Say) -> Iterator[Submit]:
        workers, pools = Workers(Stop()), dict[int, ThreadPoolExecutor]()

        def train_here(runs: Sequence[Run]) -> None:
            if not _TRAINING_HERE.acquire(blocking=False):
                return workers.train(runs)
            try:
                return train(runs, workers.stop)
            finally:
                _TRAINING_HERE.release()

        def call(runs: Sequence[Run]) -> None:
            slots = self.slots(runs[0].trial)
            try:
                workers.train(runs, lambda place: share(place, slots))
            except Unsendable:
                if slots > 1:
                    raise
                train(runs, workers.stop)

        def submit(cohorts: Sequence[Sequence[Run]]) -> Sequence[Handle]:
            trials = [runs[0].trial for runs in cohorts]
            fitting = [max(t.backend.memory() // total_bytes(t), 1) for t in trials if not t.function]
            slots = min([*map(self.slots, trials), *fitting])
            pool = pools.setdefault(slots, ThreadPoolExecutor(slots))
            ours = train_here if min(slots, len(cohorts)) == 1 else workers.train
            return [pool.submit(call if runs[0].trial.function else ours, runs) for runs in cohorts]

        try:
            yield submit
        except BaseException:
            workers.interrupt()
            raise
        finally:
            for pool in pools.values():
                pool.shutdown()
            workers.close()
