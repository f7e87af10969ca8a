"""A worker's life: it trains the jobs that it is sent, until its connection closes or a trial has spoiled it."""

import contextlib
import gc
import multiprocessing.connection
import os
import pickle
import signal
import sys
from typing import Any, NamedTuple, NoReturn

from runner.backends.noise import uniforms
from runner.settings import InputError
from runner.training.executors.jobs import Job
from runner.training.stop import Stop

SPARE_BYTES = 200 * 2**20  # a worker may grow by this and by a quarter, from its size after its first trial


class Reply(NamedTuple):
    has_begun: bool = False  # another reply follows when the job has ended
    error: Exception | None = None
    is_spent: bool = False


def serve(descriptor: int) -> None:
    os.set_inheritable(descriptor, False)
    connection, stop, memory = multiprocessing.connection.Connection(descriptor), Stop(), _Memory()
    has_run_users_code = False
    _look_like_a_script()
    uniforms(0, 0, 0, 1)  # Numba takes a fifth of a second over its first kernel, and no job should wait for that
    with contextlib.suppress(EOFError, ConnectionError), stop.on(signal.SIGTERM):
        connection.send(Reply())  # to say that it has started
        while not stop:
            message = connection.recv_bytes()
            try:
                job = _unpack(message)
                del message  # which may hold a copy of the data
                is_imported = bool(job.trial.program and job.trial.program.is_imported)
                has_run_users_code |= is_imported
                connection.send(Reply(has_begun=True))
                job.train(stop)
                reply = Reply(is_spent=is_imported and (_has_failed(job) or memory.has_grown()))
            except Exception as error:
                reply = Reply(error=error, is_spent=True)
            sys.stdout.flush()
            if not stop:
                connection.send(reply)
    if not has_run_users_code:
        os._exit(0)  # there is nothing to flush, and Numba is slow to unload
    gc.unfreeze()  # or the files that the user's modules hold open would never be flushed


class _Memory:
    """Notices a function that leaks."""

    def __init__(self) -> None:
        self.at_first: int | None = None

    def has_grown(self) -> bool:
        import psutil

        gc.collect()  # a trainer that refers to itself would otherwise keep its weights for many trials
        used: int = psutil.Process().memory_info().rss
        if self.at_first is None:
            self.at_first = used
            gc.freeze()  # what the imports made need not be searched again
        return used > 1.25 * self.at_first + SPARE_BYTES


def _look_like_a_script() -> None:
    """One that was started with no arguments, and whose forked children end on SIGTERM."""
    del sys.argv[1:]
    os.register_at_fork(after_in_child=lambda: signal.signal(signal.SIGTERM, signal.SIG_DFL))
    if "PYTHONBREAKPOINT" not in os.environ:
        sys.breakpointhook = _refuse_breakpoint


def _refuse_breakpoint(*_: object, **__: object) -> NoReturn:
    raise InputError("breakpoint() needs the terminal, which a worker lacks: debug with executor.workers=0")


def _unpack(message: bytes) -> Job:
    try:
        content: tuple[Job, Any] = pickle.loads(message)
    except Exception as error:
        raise InputError(
            f"a worker cannot load your code ({error!r}). Move it to a module that can be imported, or run it in this "
            "process, with executor.workers=0"
        ) from None
    job, contents = content
    if contents:
        job.trial.data.adopt(contents)
    job.trial.data.load()  # which is no part of the trial's time
    return job


def _has_failed(job: Job) -> bool:
    """A trial that raised may have left anything half done, such as a run open in MLflow."""
    return any(outcome.state == "failed" for outcome in job.outcomes(range(len(job.trials))).values())
