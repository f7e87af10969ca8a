"""How far a script got, and when it gave a value, by the steps and epochs that it counts."""

import time
from collections.abc import Hashable
from typing import Literal, NamedTuple

Unit = Literal["step", "epoch"]
MOST_KINDS = 1000


class Clock:
    """The steps, or the epochs, of the printed output or of one file."""

    def __init__(self) -> None:
        self.highest = -1.0
        self.gap = 0.0  # the widest between two counts
        self.is_steady = True  # not if a count starts again, as the steps within an epoch do
        self._latest: dict[Hashable, float] = {}
        self._first = self._last = 0.0, 0.0  # a count, and the time when it was read

    def tick(self, count: float, kind: Hashable) -> None:
        """`kind` is the name or the form of line that has the count. Two kinds may count different things."""
        if count < self._latest.get(kind, count):
            self.is_steady = False
        if kind in self._latest or len(self._latest) < MOST_KINDS:
            self._latest[kind] = count
        if count > self.highest:
            self._last = count, time.monotonic()
            if self.highest < 0:
                self._first = self._last
            elif count - self.highest > self.gap:
                self.gap = count - self.highest
            self.highest = count

    def at_most(self, highest: float) -> float | None:
        """How far the script can have been while that was its highest count. None if the counts do not tell."""
        return max(highest, 0) + self.gap if self.is_steady and self.gap else None

    @property
    def seconds(self) -> float | None:
        """That its counts from 0 took, at the pace that was seen."""
        counts, seconds = (last - first for first, last in zip(self._first, self._last, strict=True))
        return seconds * self.highest / counts if self.is_steady and counts else None


class Clocks(NamedTuple):
    step: Clock
    epoch: Clock


class Moment(NamedTuple):
    """When a value was given."""

    step: float | None  # on its own line or row
    epoch: float | None
    clocks: Clocks  # of its source
    highest_step: float  # by then
    highest_epoch: float

    @property
    def is_known(self) -> bool:
        return self.step is not None or self.epoch is not None

    def is_after(self, other: "Moment") -> bool:
        """Where the counts show that."""
        if self.epoch is not None and other.epoch is not None and self.epoch != other.epoch:
            return self.epoch > other.epoch
        if self.step is not None:
            return other.step is None or self.step > other.step
        return self.epoch is None and self.highest_step > other.highest_step

    def own(self, unit: Unit) -> float | None:
        """Its own count, unless that is behind the others of its source, and so counts something else."""
        count, highest = (self.step, self.highest_step) if unit == "step" else (self.epoch, self.highest_epoch)
        return count if count == highest and getattr(self.clocks, unit).is_steady else None

    def at_most(self, unit: Unit) -> float | None:
        if (own := self.own(unit)) is not None:
            return own
        clock: Clock = getattr(self.clocks, unit)
        return clock.at_most(self.highest_step if unit == "step" else self.highest_epoch)
