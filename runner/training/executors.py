"""Where cohorts run: how trials are grouped, and the executor for this machine."""

import collections
import contextlib
import multiprocessing
import os
import signal
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, TypeAlias

from runner.backends.base import Backend
from runner.settings import Count, Settings
from runner.training.loop import train
from runner.training.run import Run
from runner.training.stop import Stop
from runner.training.trial import Trial


class Handle(Protocol):
    """A cohort that has been handed over."""

    def done(self) -> bool: ...
    def result(self) -> object: ...


Submit: TypeAlias = Callable[[Sequence[Sequence[Run]]], Sequence[Handle]]


@dataclass(frozen=True, kw_only=True)
class Executor(Settings, ABC):
    workers: Count | None = None

    @abstractmethod
    def slots(self, backend: Backend) -> int:
        """How many cohorts to spread the trials over, where there are enough."""

    @abstractmethod
    def capacity(self, trial: Trial) -> int:
        """The most such trials in one cohort. Raises `InputError` if even one cannot run."""

    @abstractmethod
    def open(self, root: Path, stop: Stop) -> AbstractContextManager[Submit]:
        """A function that starts cohorts. Leaving the context makes those still running checkpoint and end."""

    def cohorts(self, runs: Sequence[Run]) -> list[list[Run]]:
        """Group the runs that can be stacked, in cohorts of even size that keep every slot busy."""
        groups = collections.defaultdict[Hashable, list[Run]](list)
        for run in runs:
            groups[run.trial.cohort_key].append(run)
        cohorts = []
        for group in groups.values():
            trial = group[0].trial
            count, slots = -(-len(group) // self.capacity(trial)), -(-self.slots(trial.backend) // len(groups))
            count = min(-(-count // slots) * slots, len(group))
            cohorts += [group[len(group) * i // count : len(group) * (i + 1) // count] for i in range(count)]
        return cohorts


@dataclass(frozen=True, kw_only=True)
class Local(Executor):
    """A process for each core; a lone cohort, or a GPU's, runs in a thread of this process."""

    def slots(self, backend: Backend) -> int:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        return 1 if backend.exclusive else self.workers or max(cores // backend.threads, 1)

    def capacity(self, trial: Trial) -> int:
        backend = trial.backend
        return trial.most_in(backend.memory(), self.slots(backend))

    @contextlib.contextmanager
    def open(self, root: Path, stop: Stop) -> Iterator[Submit]:
        thread, pools = ThreadPoolExecutor(1), dict[int, ProcessPoolExecutor]()

        def submit(cohorts: Sequence[Sequence[Run]]) -> Sequence[Handle]:
            trials = [runs[0].trial for runs in cohorts]
            slots = min(min(self.slots(t.backend), max(t.backend.memory() // t.total_bytes, 1)) for t in trials)
            if min(slots, len(cohorts)) == 1:
                return [thread.submit(train, runs, stop) for runs in cohorts]
            if slots not in pools:
                pools[slots] = ProcessPoolExecutor(slots, multiprocessing.get_context("spawn"), _end_with_parent)
            signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])  # workers inherit this; we pass Ctrl-C on
            try:
                return [pools[slots].submit(_work, runs) for runs in cohorts]
            finally:
                signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])

        try:
            yield submit
        except BaseException:
            stop.signal = stop.signal or signal.SIGTERM
            for worker in multiprocessing.active_children():
                worker.terminate()
            raise
        finally:
            for pool in (thread, *pools.values()):
                pool.shutdown()


def _work(runs: Sequence[Run]) -> None:
    with Stop().on(signal.SIGTERM) as stop:
        train(runs, stop)
    if stop:
        os._exit(1)


def _end_with_parent() -> None:
    """Without this, the workers of a killed command would wait for work for ever."""

    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
