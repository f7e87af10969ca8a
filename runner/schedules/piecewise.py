"""Schedules put together from pieces that the user lists."""

import itertools
import math
from collections.abc import Sequence as Items
from dataclasses import dataclass

import numpy as np

from runner.schedules.base import Horizon, Schedule
from runner.settings import Array, Count, NonNegative, SettingError, Whole


@dataclass(frozen=True, kw_only=True)
class Table(Schedule):
    """rate(t) = max_lr · the value of the last (time, value) point at or before t, or of the line between two.

    Values are multiples of the peak, so that a table can be tuned and compared like any other schedule.
    Unset, the points are 1, 0.5, 0.1 and 0.01, a quarter of the run apart.

    >>> Table(max_lr=2, points=[[0, 1], [2, 0.5]], interpolate=True)(np.arange(4), Horizon(4, 1))
    array([2. , 1.5, 1. , 1. ])
    """

    points: tuple[tuple[Whole, NonNegative], ...] | None = None
    interpolate: bool = False

    def check(self) -> None:
        times = [time for time, _ in self.points or ()]
        if self.points is not None and (times[:1] != [0] or not _rising(times)):
            raise SettingError("points", self.points, "[time, value] pairs whose times rise from 0")

    def shape(self, t: Array, length: int) -> Array:
        default = [(length * quarter / 4, value) for quarter, value in enumerate((1, 0.5, 0.1, 0.01))]
        times, values = np.array(self.points or default).T
        if self.interpolate:
            return np.asarray(self.max_lr * np.interp(t, times, values))
        return np.asarray(self.max_lr * values[np.searchsorted(times, t, side="right") - 1])


@dataclass(frozen=True, kw_only=True)
class Sequence(Schedule):
    """One schedule after another. Each part takes its stretch, between two milestones, for the whole run.

    Unset, the milestones share the run equally. A part whose stretch is empty is skipped.
    """

    parts: tuple[Schedule, ...]
    milestones: tuple[Count, ...] | None = None

    def check(self) -> None:
        if not self.parts:
            raise SettingError("parts", [], "a list of one or more schedules")
        changes = len(self.parts) - 1
        if self.milestones is not None and (len(self.milestones) != changes or not _rising(self.milestones)):
            raise SettingError("milestones", self.milestones, f"a rising list of {changes}, one fewer than the parts")

    def after_warmup(self, steps: Array, horizon: Horizon) -> Array:
        rates = np.zeros(steps.shape)
        for index, (start, stop) in enumerate(itertools.pairwise(self._edges(horizon))):
            inside = (start <= steps) & (steps < stop)
            if inside.any():
                try:
                    rates[inside] = self.parts[index](steps[inside] - start, horizon.window(start, stop))
                except SettingError as error:
                    raise error.within(f"parts.{index}") from None
        return rates

    def _edges(self, horizon: Horizon) -> list[int]:
        """The step at which each part starts, and then the end of the run."""
        count = len(self.parts)
        milestones = self.milestones or [math.ceil(self.length(horizon) * part / count) for part in range(1, count)]
        starts = [min(time * self.steps_per_unit(horizon), horizon.total_steps) for time in milestones]
        return [0, *starts, horizon.total_steps]

    @property
    def reads_scores(self) -> bool:
        return any(part.reads_scores for part in self.parts)


def _rising(times: Items[int]) -> bool:
    return all(earlier < later for earlier, later in itertools.pairwise(times))
