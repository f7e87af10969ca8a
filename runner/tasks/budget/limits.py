"""A budget, and what is left of it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple, Self

from runner.analysis.tables import as_number
from runner.records.journal import Batch, Order
from runner.settings import SettingError, seconds_of

MOST_TRAININGS = 100_000
SLOWER = 1.1  # a training is expected to take this much longer than the last of its kind
LEAST_SLOWDOWN = 3  # a short run may be mostly start-up, so a full one is only sure to take this much longer


@dataclass(frozen=True)
class Budget:
    """So many full trainings, or so many seconds."""

    trainings: Fraction | None = None
    seconds: float | None = None

    @classmethod
    def of(cls, value: float | str) -> Self:
        number = as_number(str(value))
        if number is not None and 0 < number <= MOST_TRAININGS:
            return cls(trainings=Fraction(str(number)))
        wanted = f"a number of trainings up to {MOST_TRAININGS:,}, or a time such as 90m or 2h"
        if number is not None:
            raise SettingError("budget", value, wanted)
        try:
            return cls(seconds=seconds_of("budget", value))
        except SettingError:
            raise SettingError("budget", value, wanted) from None


def as_time(seconds: float) -> str:
    """Rounded up, as `task.budget` takes it.

    >>> as_time(41.2), as_time(200), as_time(9000)
    ('42s', '4m', '2.5h')
    """
    if seconds <= 120:
        return f"{math.ceil(seconds)}s"
    return f"{math.ceil(seconds / 60)}m" if seconds <= 7200 else f"{math.ceil(seconds / 360) / 10:g}h"


class Timed(NamedTuple):
    seconds: float
    share: Fraction  # of a full training


class Pace:
    """How long trainings take, going by the slowest setting of each condition when it was last timed."""

    def __init__(self, conditions: int) -> None:
        self.workers, self.overhead = 1, 0.0  # of the latest batch
        self._short: list[dict[int, Timed]] = [{} for _ in range(conditions)]  # by setting
        self._full: list[dict[int, Timed]] = [{} for _ in range(conditions)]

    def note(self, batch: Batch, shares: Sequence[Fraction]) -> None:
        self.workers, self.overhead = batch.workers, batch.overhead
        for order, seconds, share in zip(batch.orders, batch.seconds, shares, strict=True):
            if seconds:
                timed = self._full if share == 1 else self._short
                timed[order.condition][order.setting] = Timed(seconds, share)

    @property
    def is_known(self) -> bool:
        return all(short or full for short, full in zip(self._short, self._full, strict=True))

    def trainings_in(self, seconds: float) -> int:
        """How many each condition can have. The workers start them together, so only whole rounds count."""
        each = [self._seconds(condition, Fraction(1)) for condition in range(len(self._full))]
        rounds = math.floor((seconds - self.overhead) / max(each))
        return max(math.floor(round(rounds * self.workers * max(each) / sum(each), 6)), 0)

    def seconds_for(self, orders: Sequence[Order], shares: Sequence[Fraction], *, at_best: bool = False) -> float:
        each = [self._seconds(order.condition, share, at_best) for order, share in zip(orders, shares, strict=True)]
        return self.overhead + makespan(each, self.workers)

    def seconds_each(self) -> float:
        """For one more training in every condition, among many."""
        return sum(self._seconds(condition, Fraction(1)) for condition in range(len(self._full))) / self.workers

    def _seconds(self, condition: int, share: Fraction, at_best: bool = False) -> float:
        short, full = self._short[condition].values(), self._full[condition].values()
        timed = (full if share == 1 else short) or short or full
        if at_best:
            return min(each.seconds * min(float(share / each.share), LEAST_SLOWDOWN) for each in timed)
        return SLOWER * max(each.seconds * float(share / each.share) for each in timed)


def makespan(seconds: Sequence[float], workers: int) -> float:
    """When the last ends, if each goes in turn to the first worker that is free.

    >>> makespan([1, 1, 1], workers=2)
    2.0
    """
    ends = [0.0] * min(workers, len(seconds))
    for each in seconds:
        ends[ends.index(min(ends))] += each
    return max(ends, default=0.0)
