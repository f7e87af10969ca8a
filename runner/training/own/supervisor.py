"""A program that runs another in a process group of its own, and leaves nothing of it running: `supervisor ARGUMENTS`.

It ends the other program and all its descendants when its own input closes, as that does however its caller ends. It
passes SIGTERM on, and exits as the other program did. It imports nothing of ours, so that it starts at once.
"""

import contextlib
import ctypes
import os
import resource
import signal
import sys
import threading
import time
from typing import NoReturn

TIDY_SECONDS = 0.5  # for what a program has left behind to end by itself, as a resource tracker does
CANNOT_START = 127  # as in a shell
_PR_SET_PDEATHSIG, _PR_SET_CHILD_SUBREAPER = 1, 36


def main(arguments: list[str]) -> NoReturn:
    _prctl(_PR_SET_CHILD_SUBREAPER, 1)  # orphans become our children, even those that left the group, as torchrun's do
    signal.pthread_sigmask(signal.SIG_SETMASK, [signal.SIGTERM])
    child = os.fork()
    if not child:
        _become(arguments)
    with contextlib.suppress(OSError):  # whichever of the two comes first makes the group
        os.setpgid(child, child)
    signal.signal(signal.SIGTERM, lambda *_: _signal_group(child, signal.SIGTERM))
    threading.Thread(target=_kill_when_input_closes, args=[child], daemon=True).start()
    signal.pthread_sigmask(signal.SIG_SETMASK, [])

    ended, status = os.wait()
    while ended != child:
        ended, status = os.wait()
    _end_descendants(child)
    _exit_like(os.waitstatus_to_exitcode(status))


def _become(arguments: list[str]) -> NoReturn:
    os.setpgid(0, 0)
    _prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_SETMASK, [])
    try:
        os.execvp(arguments[0], arguments)
    except OSError as error:
        os.write(2, os.fsencode(f"cannot start {arguments[0]}: {error.strerror}\n"))
        os._exit(CANNOT_START)


def _kill_when_input_closes(child: int) -> None:
    os.read(0, 1)
    _signal_group(child, signal.SIGKILL)
    _signal_descendants(signal.SIGKILL)


def _end_descendants(group: int) -> None:
    _signal_group(group, signal.SIGTERM)
    if _has_children():
        _signal_descendants(signal.SIGTERM)
    deadline = time.monotonic() + TIDY_SECONDS
    while _has_children() and time.monotonic() < deadline:
        time.sleep(0.01)
    _signal_group(group, signal.SIGKILL)
    while _has_children() and _signal_descendants(signal.SIGKILL):
        time.sleep(0.01)


def _has_children() -> bool:
    """Whether any is still running. Those that have ended are reaped."""
    try:
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
    except ChildProcessError:
        return False
    return True


def _signal_group(group: int, number: int) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(group, number)


def _signal_descendants(number: int) -> int:
    """Returns how many could be reached."""
    import psutil  # which takes longer to load than all the rest, and is seldom needed

    reached = 0
    for process in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.Error):
            process.send_signal(number)
            reached += 1
    return reached


def _exit_like(code: int) -> NoReturn:
    """A negative code is that of the signal which ended the program."""
    if code < 0:
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        with contextlib.suppress(OSError):  # SIGKILL has no handler to take away
            signal.signal(-code, signal.SIG_DFL)
        signal.raise_signal(-code)
    os._exit(code)


def _prctl(option: int, value: int) -> None:
    """Only Linux has these. Elsewhere, a process that has left both its group and its parent is out of reach."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(option, ctypes.c_ulong(value), 0, 0, 0)


if __name__ == "__main__":
    main(sys.argv[1:])
