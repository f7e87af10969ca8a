"""Worker processes that train cohorts.

`multiprocessing` will not do: it runs the caller's script again in each worker, cannot send it a notebook's classes,
and leaves a tracker process behind.
"""

import contextlib
import multiprocessing.connection
import os
import pickle
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Hashable, Mapping

import cloudpickle

from runner.settings import InputError
from runner.training.jobs import Job
from runner.training.stop import Stop

_PROGRAM = "import sys; sys.path[:] = sys.argv[2:]; from runner.training.workers import serve; serve(int(sys.argv[1]))"


class Unsendable(InputError):
    """Code that cannot be pickled."""


class Worker:
    def __init__(self, variables: Mapping[str, str]) -> None:
        self.connection, theirs = multiprocessing.connection.Pipe()
        command = [sys.executable, "-c", _PROGRAM, str(theirs.fileno()), *map(str, sys.path)]
        with theirs:
            self.process = subprocess.Popen(
                command, stdin=subprocess.PIPE, pass_fds=[theirs.fileno()], env={**os.environ, **variables}
            )
        self._has_data: set[Hashable] = set()

    def train(self, job: Job) -> None:
        contents = job.trial.data.contents()
        try:
            message = cloudpickle.dumps((job, None if contents.version in self._has_data else contents))
        except (pickle.PicklingError, TypeError) as reason:
            raise Unsendable(f"your code cannot be sent to a worker ({reason}): set executor.workers=1") from None
        try:
            self.connection.send_bytes(message)
            del message  # which may hold a copy of the data
            self._has_data.add(contents.version)
            error = self.connection.recv()
        except (EOFError, ConnectionError):
            raise ChildProcessError(
                f"a worker process died with status {self.process.wait()}, perhaps for want of memory; "
                "executor.workers sets how many run at once"
            ) from None
        if error:
            raise error

    def close(self) -> None:
        self.connection.close()
        self.process.communicate()


class Workers:
    """As many processes as there are threads in `train` at once. Each has a place, which one that dies gives up."""

    def __init__(self, stop: Stop) -> None:
        self.stop, self._lock = stop, threading.Lock()
        self._all: dict[int, Worker] = {}
        self._busy: set[int] = set()

    def train(self, job: Job, variables: Callable[[int], Mapping[str, str]] = lambda place: {}) -> None:
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])  # workers inherit this; `interrupt` passes Ctrl-C on
        with self._lock:
            if self.stop:
                return
            self._busy.add(place := min(set(range(len(self._busy) + 1)) - self._busy))
            if (worker := self._all.get(place)) is None or worker.process.poll() is not None:
                if worker:
                    worker.close()
                worker = self._all[place] = Worker(variables(place))
        try:
            worker.train(job)
        finally:
            self._busy.discard(place)

    def interrupt(self) -> None:
        """Have those at work checkpoint and end."""
        with self._lock:
            self.stop.set()
            for worker in self._all.values():
                worker.process.terminate()

    def close(self) -> None:
        for worker in self._all.values():
            worker.close()


def serve(descriptor: int) -> None:
    """A worker's life. It ends when its input closes, as that does when the caller is killed."""
    threading.Thread(target=lambda: (os.read(0, 1), os._exit(0)), daemon=True).start()
    connection, stop = multiprocessing.connection.Connection(descriptor), Stop()
    with contextlib.suppress(EOFError, ConnectionError):
        while not stop:
            message, error = connection.recv_bytes(), None
            try:
                with stop.on(signal.SIGTERM):
                    job, contents = cloudpickle.loads(message)
                    del message
                    if contents:
                        job.trial.data.adopt(contents)
                    job.train(stop)
            except Exception as raised:
                error = raised
            sys.stdout.flush()
            if not stop:
                connection.send(error)
    os._exit(0)
