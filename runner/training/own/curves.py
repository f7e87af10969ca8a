"""Writes the points that a user's code logs, one at a time and in any order."""

import time

import numpy as np

from runner.records.points import POINT, Points, is_name

FLUSH_SECONDS = 0.5
MOST_NAMES = 1000
LAST_STEP = 2**32 - 1


class CurveWriter:
    """It starts the trial's curves anew."""

    def __init__(self, points: Points) -> None:
        points.cut(0)
        self.points = points
        self._codes: dict[str, int] = {}
        self._pending: list[tuple[int, int, float, float]] = []
        self._flushed = time.time()

    def add(self, name: str, step: int, value: float, now: float) -> None:
        """Raises `ValueError` for a name that cannot be stored."""
        if name not in self._codes:
            if len(self._codes) >= MOST_NAMES or not is_name(name):
                raise ValueError(f"there may be {MOST_NAMES:,} names, of letters, digits and _-./: ; got {name!r}")
            self._codes[name] = len(self._codes)
        self._pending.append((step, self._codes[name], value, 1000 * now))

    def is_due(self, now: float) -> bool:
        return now - self._flushed > FLUSH_SECONDS

    def flush(self) -> None:
        if self._pending:
            self.points.append(np.array(self._pending, POINT), list(self._codes), replays=False)
        self._pending = []
        self._flushed = time.time()
