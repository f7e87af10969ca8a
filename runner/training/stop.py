"""Turns signals into a flag that the loop reads between chunks, where it can checkpoint."""

import contextlib
import signal
from collections.abc import Iterator


class Stop:
    def __init__(self) -> None:
        self.signal: int | None = None

    def __bool__(self) -> bool:
        return self.signal is not None

    @contextlib.contextmanager
    def on(self, *signals: int) -> Iterator["Stop"]:
        """Catch `signals`. A second Ctrl-C is not caught, so that it ends the process at once."""

        def handle(number: int, frame: object) -> None:
            if self.signal == number == signal.SIGINT:
                raise KeyboardInterrupt
            self.signal = number

        previous = {number: signal.signal(number, handle) for number in signals}
        try:
            yield self
        finally:
            for number, handler in previous.items():
                signal.signal(number, handler)


class Interrupted(Exception):
    """A signal ended training, and every trial under way has a checkpoint."""
