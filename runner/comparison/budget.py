"""A budget, and the trainings that fit in what is left of one in time."""

import contextlib
import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from runner.comparison.stored import Record
from runner.settings import SettingError, seconds_of

MOST_TRAININGS = 100_000
KEPT_FOR_THE_REPORT, MOST_KEPT = 0.1, 30  # of a time limit, as a share and in seconds
SLOWER = 1.1  # a training is expected to take this much longer than the last of its kind


@dataclass(frozen=True)
class Budget:
    """So many full trainings, or so many seconds."""

    trainings: float = math.inf
    seconds: float = math.inf

    @classmethod
    def of(cls, value: float | str | None) -> Self:
        if value is None:
            return cls()
        try:
            if 0 < float(value) <= MOST_TRAININGS:
                return cls(trainings=float(value))
        except ValueError:
            with contextlib.suppress(SettingError):
                return cls(seconds=seconds_of("budget", value))
        raise SettingError("budget", value, f"a number of trainings up to {MOST_TRAININGS:,}, or a time such as 90m")

    @property
    def is_limited(self) -> bool:
        return self != Budget()

    @property
    def is_in_time(self) -> bool:
        return self.seconds < math.inf

    def seconds_left(self, elapsed: float) -> float:
        return self.seconds - min(KEPT_FOR_THE_REPORT * self.seconds, MOST_KEPT) - elapsed


def pace(records: Iterable[Record]) -> float | None:
    """The seconds of a full training, going by the slowest setting when it was last timed. None, if none has been.

    Short runs count only until there is a full one, since they may be mostly start-up.
    """
    timed = [record for record in records if record.state == "completed" and not record.is_reused]
    longest = [record for record in timed if record.order.share == 1] or timed
    latest = {(record.condition, record.order.setting): record.seconds / record.order.share for record in longest}
    return SLOWER * max(latest.values()) if latest else None


def as_time(seconds: float) -> str:
    """Rounded up, as `task.budget` takes it.

    >>> as_time(41.2), as_time(200), as_time(9000)
    ('42s', '4m', '2.5h')
    """
    if seconds <= 120:
        return f"{math.ceil(seconds)}s"
    return f"{math.ceil(seconds / 60)}m" if seconds <= 7200 else f"{math.ceil(seconds / 360) / 10:g}h"
