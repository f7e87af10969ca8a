"""Keeps a line of standings up to date while trials train."""

import contextlib
import time
from collections.abc import Callable

from runner.records.files import Damaged
from runner.study.observer import Observer

PAUSE = 5.0  # seconds between readings, at the least
SHARE = 0.02  # of the time, at most, goes to reading


class Ticker:
    def __init__(self, observer: Observer) -> None:
        self.observer = observer
        self.read: Callable[[], str] = str  # a task that has standings puts its reader here
        self._due, self._line = time.monotonic() + PAUSE, ""

    def tick(self) -> None:
        if time.monotonic() >= self._due:
            self.show()

    def show(self) -> None:
        began = time.monotonic()
        with contextlib.suppress(Damaged, FileNotFoundError):  # a worker is writing it, or it will be mended
            line = self.read()
            if line != self._line:
                self.observer.say(line)
                self._line = line
        self._due = time.monotonic() + max(PAUSE, (time.monotonic() - began) / SHARE)
