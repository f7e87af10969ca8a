"""A flag that the loop reads between chunks, where it can checkpoint."""

import contextlib
import signal
from collections.abc import Iterator


class Stop:
    def __init__(self) -> None:
        self.signal: int | None = None
        self._raises = False

    def __bool__(self) -> bool:
        return self.signal is not None

    def set(self, number: int = signal.SIGTERM, frame: object = None) -> None:
        self.signal = number
        if frame and self._raises:
            raise Interrupted

    @contextlib.contextmanager
    def at_once(self) -> Iterator[None]:
        """Have a signal raise `Interrupted`, within code that does not read the flag."""
        self._raises = True
        try:
            if self:
                raise Interrupted
            yield
        finally:
            self._raises = False

    @contextlib.contextmanager
    def on(self, *signals: int) -> Iterator["Stop"]:
        """Set the flag on `signals`. This is for workers' own processes, never for the caller's."""
        previous = {number: signal.signal(number, self.set) for number in signals}
        try:
            yield self
        finally:
            for number, handler in previous.items():
                signal.signal(number, handler)


class Interrupted(BaseException):
    """The flag ended training, and every trial under way has a checkpoint."""
