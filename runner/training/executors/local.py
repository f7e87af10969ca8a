"""Where cohorts run: how trials are grouped, and the executor for this machine."""

import collections
import contextlib
import functools
import math
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, ClassVar, Protocol, TypeAlias

from runner.machine import cards, share, usable_cores
from runner.settings import InputError, Limit, SettingError, Settings, Whole, seconds_of, up_to
from runner.training.executors.jobs import Job
from runner.training.executors.workers import Unsendable, Worker, Workers
from runner.training.stacked.memory import total_bytes
from runner.training.stop import Stop
from runner.training.trainers import trainer_of
from runner.training.trial import Trial

# BLAS has one number of threads for the whole process, so only one cohort at a time may train in the caller's.
_TRAINING_HERE = threading.Lock()


class Handle(Protocol):
    """A job that has been handed over."""

    def done(self) -> bool: ...
    def result(self) -> object: ...


Submit: TypeAlias = Callable[[Sequence[Job]], Sequence[Handle]]
Say: TypeAlias = Callable[[str], None]


@dataclass(frozen=True, kw_only=True)
class Executor(Settings, ABC):
    workers: Annotated[int, up_to(10_000)] | None = None
    fail_fast: bool = False
    timeout: float | str | None = None

    logs: ClassVar[str | None] = None  # a folder in the study's, in which it writes files of its own

    def check(self) -> None:
        _ = self.timeout_seconds

    @property
    def timeout_seconds(self) -> float | None:
        return None if self.timeout is None else seconds_of("timeout", self.timeout)

    @property
    def reuses_processes(self) -> bool:
        """Whether one trial may follow another in the same process."""
        return False

    @abstractmethod
    def slots(self, trial: Trial) -> int:
        """How many cohorts to spread the trials over, where there are enough."""

    @abstractmethod
    def capacity(self, trial: Trial) -> int:
        """The most such trials in one cohort. Raises `InputError` if even one cannot run."""

    def start_worker(self) -> Worker | None:
        """One for `open`, which loads while the trials are planned. None, if this executor would not use it."""
        return None

    @abstractmethod
    def open(self, root: Path, say: Say, first: Worker | None = None) -> AbstractContextManager[Submit]:
        """A function that starts jobs. Leaving the context makes those still running checkpoint and end."""

    def cohorts(self, trials: Sequence[Trial]) -> list[list[int]]:
        """The places of the trials that can be stacked, in cohorts of even size that keep every slot busy."""
        groups = collections.defaultdict[Hashable, list[int]](list)
        for place, trial in enumerate(trials):
            groups[trainer_of(trial).cohort_key(trial)].append(place)
        cohorts = []
        for group in groups.values():
            trial = trials[group[0]]
            fewest = math.ceil(len(group) / self.capacity(trial))
            slots = math.ceil(self.slots(trial) / len(groups))
            count = min(math.ceil(fewest / slots) * slots, len(group))
            cohorts += [group[len(group) * i // count : len(group) * (i + 1) // count] for i in range(count)]
        return cohorts


@dataclass(frozen=True, kw_only=True)
class Local(Executor):
    """A process for each core. This one is among them, and alone serves a lone cohort or a GPU.

    A user's code gets another process even then, so that its crash ends nothing else. Unasked, no two share a GPU.
    """

    workers: Annotated[int, Limit("a whole number from 0 to 10,000", lambda n: 0 <= n <= 10_000)] | None = None
    gpus: Whole | None = None

    def check(self) -> None:
        super().check()
        if self.workers == 0 and (self.timeout or self.gpus is not None):
            raise SettingError("workers", 0, "1 or more with executor.timeout or executor.gpus, which need a process")

    @property
    def reuses_processes(self) -> bool:
        return True

    def slots(self, trial: Trial) -> int:
        if self.workers == 0:
            return 1
        most = max(usable_cores() // trial.backend.threads, 1)
        if not trial.program:
            return 1 if trial.backend.exclusive else self.workers or most
        if not trial.program.is_imported:  # two scripts may write to one file, and nothing would show that
            most = 1
        elif cards() and self.gpus != 0:
            most = min(most, len(cards()) // (self.gpus or 1))
        return self.workers or most

    def capacity(self, trial: Trial) -> int:
        if self.gpus and self.gpus * (self.workers or 1) > len(cards()):
            each = f" for each of {self.workers} workers" if self.workers else ""
            raise InputError(f"executor.gpus asks for {self.gpus}{each}, and this machine shows {len(cards())} in all")
        return trainer_of(trial).capacity(trial.backend.memory(), trial, self.slots(trial))

    def start_worker(self) -> Worker | None:
        count = usable_cores() if self.workers is None else self.workers
        return Worker({}) if count > 1 else None

    @contextlib.contextmanager
    def open(self, root: Path, say: Say, first: Worker | None = None) -> Iterator[Submit]:
        workers, pools = Workers(Stop(), self.timeout_seconds, first), dict[int, ThreadPoolExecutor]()

        def submit(jobs: Sequence[Job]) -> Sequence[Handle]:
            slots = min(map(self._at_once, jobs))
            pool = pools.setdefault(slots, ThreadPoolExecutor(slots))
            is_alone = min(slots, len(jobs)) == 1
            handles = [_Call(functools.partial(self._train, job, workers, is_alone)) for job in jobs]
            for handle in handles:
                pool.submit(handle.run)
            return handles

        try:
            yield submit
        except BaseException:
            workers.stop.set()
            raise
        finally:
            for pool in pools.values():
                pool.shutdown()
            workers.close()

    def _train(self, job: Job, workers: Workers, is_alone: bool) -> None:
        if not job.trial.stacks:
            try:
                self._train_users_code(job, workers)
            except InputError:
                workers.stop.set()  # the command is about to end, so the next job in the queue must not start
                raise
        elif self.timeout or (not is_alone and any(trial.names_users_code for trial in job.trials)):
            workers.train(job)
        else:
            while not (workers.stop or _try_to_train_here(job, workers.stop) or workers.try_to_train(job)):
                pass  # whichever is free first takes it, so a short command never waits for a worker to start

    def _train_users_code(self, job: Job, workers: Workers) -> None:
        slots = self.slots(job.trial)
        try:
            if self.workers != 0:
                return workers.train(job, lambda place: share(place, slots, self.gpus))
        except Unsendable:
            if slots > 1 or self.timeout:
                raise
        return job.train(workers.stop)

    def _at_once(self, job: Job) -> int:
        trial, slots = job.trial, self.slots(job.trial)
        return min(slots, max(trial.backend.memory() // total_bytes(trial), 1)) if trial.stacks else slots


class _Call:
    """A `Future` with no lock. Ctrl-C can leave a future's lock held, and its thread would then wait for ever."""

    def __init__(self, function: Callable[[], None]) -> None:
        self._function = function
        self._is_done = False
        self._error: BaseException | None = None

    def run(self) -> None:
        try:
            self._function()
        except BaseException as error:
            self._error = error
        self._is_done = True

    def done(self) -> bool:
        return self._is_done

    def result(self) -> None:
        if self._error:
            raise self._error


def _try_to_train_here(job: Job, stop: Stop) -> bool:
    if not _TRAINING_HERE.acquire(blocking=False):
        return False
    try:
        job.train(stop)
    finally:
        _TRAINING_HERE.release()
    return True
