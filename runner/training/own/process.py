"""A process that cannot outlive its caller, and neither can anything that it starts."""

import contextlib
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO

_SUPERVISOR = [sys.executable, "-P", str(Path(__file__).with_name("supervisor.py"))]


class Process:
    """It runs under `supervisor.py`, in a session of its own: a terminal's Ctrl-C reaches only the caller."""

    def __init__(
        self,
        arguments: Sequence[str],
        environment: Mapping[str, str],
        *,
        output: IO[bytes] | None = None,
        descriptors: Sequence[int] = (),
    ) -> None:
        self._supervisor = subprocess.Popen(
            [*_SUPERVISOR, *arguments],
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            env=environment,
            pass_fds=descriptors,
            start_new_session=True,
        )

    def wait(self, seconds: float | None = None) -> int | None:
        """Its exit status, once it and all its descendants have ended. None if that takes more than `seconds`."""
        try:
            return self._supervisor.wait(seconds)
        except subprocess.TimeoutExpired:
            return None

    def terminate(self) -> None:
        """Send SIGTERM to its process group."""
        self._supervisor.terminate()

    def close(self, seconds: float | None = 0) -> None:
        """Give it `seconds` to end by itself, and then kill whatever is left."""
        assert self._supervisor.stdin
        with contextlib.closing(self._supervisor.stdin):
            self.wait(seconds)
        self.wait()


def ending(status: int) -> str:
    """
    >>> ending(3), ending(-11)
    ('status 3', 'status -11 (Segmentation fault)')
    """
    if status == -signal.SIGKILL:
        return f"status {status} (killed, perhaps for want of memory)"
    if status < 0:
        return f"status {status} ({(signal.strsignal(-status) or '').partition(':')[0]})"
    return f"status {status}"
