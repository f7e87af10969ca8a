"""Where cohorts run: how trials are grouped, and the executor for this machine."""

import collections
import contextlib
import math
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, ClassVar, Protocol, TypeAlias, TypeVar

from runner.machine import cards, share, usable_cores
from runner.settings import Settings, up_to
from runner.training.jobs import Job
from runner.training.stop import Stop
from runner.training.trainers import trainer_of
from runner.training.trial import Trial
from runner.training.workers import Unsendable, Workers

# BLAS has one number of threads for the whole process, so only one cohort at a time may train in the caller's.
_TRAINING_HERE = threading.Lock()


class Handle(Protocol):
    """A job that has been handed over."""

    def done(self) -> bool: ...
    def result(self) -> object: ...


class HasTrial(Protocol):
    @property
    def trial(self) -> Trial: ...


Member = TypeVar("Member", bound=HasTrial)
Submit: TypeAlias = Callable[[Sequence[Job]], Sequence[Handle]]
Say: TypeAlias = Callable[[str], None]


@dataclass(frozen=True, kw_only=True)
class Executor(Settings, ABC):
    workers: Annotated[int, up_to(10_000)] | None = None
    fail_fast: bool = False

    logs: ClassVar[str | None] = None  # a folder in the study's, in which it writes files of its own

    @abstractmethod
    def slots(self, trial: Trial) -> int:
        """How many cohorts to spread the trials over, where there are enough."""

    @abstractmethod
    def capacity(self, trial: Trial) -> int:
        """The most such trials in one cohort. Raises `InputError` if even one cannot run."""

    @abstractmethod
    def open(self, root: Path, say: Say) -> AbstractContextManager[Submit]:
        """A function that starts jobs. Leaving the context makes those still running checkpoint and end."""

    def cohorts(self, members: Sequence[Member]) -> list[list[Member]]:
        """Group the trials that can be stacked, in cohorts of even size that keep every slot busy."""
        groups = collections.defaultdict[Hashable, list[Member]](list)
        for member in members:
            groups[trainer_of(member.trial).cohort_key(member.trial)].append(member)
        cohorts = []
        for group in groups.values():
            trial = group[0].trial
            fewest = math.ceil(len(group) / self.capacity(trial))
            slots = math.ceil(self.slots(trial) / len(groups))
            count = min(math.ceil(fewest / slots) * slots, len(group))
            cohorts += [group[len(group) * i // count : len(group) * (i + 1) // count] for i in range(count)]
        return cohorts


@dataclass(frozen=True, kw_only=True)
class Local(Executor):
    """A process for each core; a lone cohort, or a GPU's, runs in a thread of this process.

    A user's function gets a process even then, so that its crash ends nothing else. Unasked, no two share a GPU.
    """

    def slots(self, trial: Trial) -> int:
        most = max(usable_cores() // trial.backend.threads, 1)
        if trainer_of(trial).runs_users_code:
            return self.workers or min(len(cards()) or most, most)
        return 1 if trial.backend.exclusive else self.workers or most

    def capacity(self, trial: Trial) -> int:
        return trainer_of(trial).capacity(trial, trial.backend.memory(), self.slots(trial))

    @contextlib.contextmanager
    def open(self, root: Path, say: Say) -> Iterator[Submit]:
        workers, pools = Workers(Stop()), dict[int, ThreadPoolExecutor]()

        def train_here(job: Job) -> None:
            if not _TRAINING_HERE.acquire(blocking=False):
                return workers.train(job)
            try:
                return job.train(workers.stop)
            finally:
                _TRAINING_HERE.release()

        def call(job: Job) -> None:
            slots = self.slots(job.trial)
            try:
                workers.train(job, lambda place: share(place, slots))
            except Unsendable:
                if slots > 1:
                    raise
                job.train(workers.stop)

        def submit(jobs: Sequence[Job]) -> Sequence[Handle]:
            slots = min(map(self._at_once, jobs))
            pool = pools.setdefault(slots, ThreadPoolExecutor(slots))
            ours = train_here if min(slots, len(jobs)) == 1 else workers.train
            return [pool.submit(call if job.trainer.runs_users_code else ours, job) for job in jobs]

        try:
            yield submit
        except BaseException:
            workers.interrupt()
            raise
        finally:
            for pool in pools.values():
                pool.shutdown()
            workers.close()

    def _at_once(self, job: Job) -> int:
        slots = self.slots(job.trial)
        return min(slots, job.trainer.most_at_once(job.trial, job.trial.backend.memory()) or slots)
