"""Worker processes that train jobs, from the caller's side. `serve.py` is what they run.

`multiprocessing` will not do: it runs the caller's script again in each worker, cannot send it a notebook's classes,
and leaves a tracker process behind.
"""

import contextlib
import itertools
import math
import multiprocessing.connection
import os
import pickle
import sys
import threading
import time
from collections.abc import Callable, Hashable, Mapping

from runner import definitions
from runner.settings import InputError
from runner.training.executors.jobs import Job
from runner.training.executors.serve import Reply
from runner.training.own.process import Process, ending
from runner.training.stop import Stop

POLL_SECONDS = 0.05
START_POLL_SECONDS = 0.005
GRACE_SECONDS = 3.0  # between SIGTERM and SIGKILL, for code that has no checkpoint to write
EXIT_SECONDS = 5.0  # for a worker to run its exit handlers, and to wait for its threads

_PROGRAM = (
    "import sys; sys.path[:] = sys.argv[2:]; from runner.training.executors.serve import serve; serve(int(sys.argv[1]))"
)


class Unsendable(InputError):
    """Code that cannot be pickled."""


class Worker:
    def __init__(self, variables: Mapping[str, str]) -> None:
        self.variables = variables
        self.is_spent = False  # whether it is to get no further job
        self._has_started = False
        self._has_data: set[Hashable] = set()
        self.connection, theirs = multiprocessing.connection.Pipe()
        command = [sys.executable, "-c", _PROGRAM, str(theirs.fileno()), *map(str, sys.path)]
        with theirs:
            self.process = Process(command, {**os.environ, **variables}, descriptors=[theirs.fileno()])

    def suits(self, job: Job, variables: Mapping[str, str]) -> bool:
        if self.variables != variables:
            return False
        is_used = bool(self._has_data)
        return not is_used or (not job.needs_new_process and self.process.wait(0) is None)

    def has_started(self, seconds: float) -> bool:
        """Wait so long for its imports. One that has died counts as started, so that `train` says how."""
        if not self._has_started and self.connection.poll(seconds):
            self._has_started = True
            with contextlib.suppress(EOFError, ConnectionError):
                self.connection.recv()
        return self._has_started

    def train(self, job: Job, stop: Stop, timeout: float | None) -> None:
        """Raises what the job raised, or `ChildProcessError` if the process died or ran out of time."""
        self.is_spent = True  # unless it says otherwise
        try:
            self._send(job)
            reply = self._receive(stop, math.inf)  # the clock starts once the worker has loaded the job
            if reply and reply.has_begun:
                reply = self._receive(stop, len(job.trials) * (timeout or math.inf))
        except (EOFError, ConnectionError):
            if stop or job.is_finished:
                return
            raise ChildProcessError(
                f"a worker process died with {ending(self.process.wait() or 0)}; "
                "executor.workers sets how many run at once"
            ) from None
        if reply is None:
            self._end(job)
            if not (stop or job.is_finished):
                raise ChildProcessError(f"the trial took longer than executor.timeout allows, {timeout:,.4g} s")
            return
        self.is_spent = reply.is_spent
        if reply.error:
            raise reply.error

    def close(self) -> None:
        self.connection.close()
        self.process.close(EXIT_SECONDS if self._has_started else 0)

    def _send(self, job: Job) -> None:
        contents = job.trial.data.contents()
        try:
            message = definitions.dumps((job, None if contents.version in self._has_data else contents))
        except pickle.PicklingError as reason:
            self.is_spent = False
            raise Unsendable(
                f"your code cannot be sent to a worker ({reason}). Move it to a module that can be imported, or run it "
                "in this process, with executor.workers=0 and no executor.timeout"
            ) from None
        self.connection.send_bytes(message)
        self._has_data.add(contents.version)

    def _receive(self, stop: Stop, seconds: float) -> Reply | None:
        """None if `stop` is set, or the time runs out, first."""
        deadline = time.monotonic() + seconds
        while not self.connection.poll(POLL_SECONDS):
            if stop or time.monotonic() > deadline:
                return None
        reply: Reply = self.connection.recv()
        return reply

    def _end(self, job: Job) -> None:
        self.process.terminate()
        self.connection.close()
        self.process.close(None if job.trial.stacks else GRACE_SECONDS)


class Workers:
    """As many processes as there are threads in `train` at once. Each has a place, with its cores and cards.

    Setting `stop` has those at work checkpoint and end.
    """

    def __init__(self, stop: Stop, timeout: float | None = None, first: Worker | None = None) -> None:
        self.stop = stop
        self.timeout = timeout
        self._lock = threading.Lock()
        self._all: dict[int, Worker] = {0: first} if first else {}
        self._busy: set[int] = set()

    def train(self, job: Job, variables: Callable[[int], Mapping[str, str]] = lambda place: {}) -> None:
        while not (self.stop or self.try_to_train(job, variables)):
            pass

    def try_to_train(self, job: Job, variables: Callable[[int], Mapping[str, str]] = lambda place: {}) -> bool:
        """False, after a moment, if its worker is still starting."""
        with self._lock:
            place = next(place for place in itertools.count() if place not in self._busy)
            self._busy.add(place)
        try:
            worker = self._worker(place, variables(place), job)
            if not worker.has_started(START_POLL_SECONDS):
                return False
            worker.train(job, self.stop, self.timeout)
            return True
        finally:
            if place in self._all and self._all[place].is_spent:
                self._all.pop(place).close()
            self._busy.discard(place)

    def close(self) -> None:
        for worker in self._all.values():
            worker.connection.close()  # so that they all end at once
        for worker in self._all.values():
            worker.close()

    def _worker(self, place: int, variables: Mapping[str, str], job: Job) -> Worker:
        worker = self._all.get(place)
        if worker and not worker.suits(job, variables):
            self._all.pop(place).close()
        if place not in self._all:
            self._all[place] = Worker(variables)
        return self._all[place]
