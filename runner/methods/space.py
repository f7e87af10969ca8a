"""The recipes that a search may try, as points with distances between them."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from runner.methods.history import RATE, Order, Range, Setting
from runner.settings import Array

STEPS = 16  # across a range; a rate's step is a factor of √2 instead, unless its range is narrow
RATE_WIDTH, RANGE_WIDTH = 5.0, 8.0  # in steps: the distance of 1, over which losses correlate by a half
AREA = 0.6  # the best peak rate is taken to go as the schedule's mean to the power of minus this
SHIFT = 1.6  # the steps by which a full run's best rate is taken to lie below that of a ninth of it
SHAPE_WIDTH = 0.8
SCHEDULE_APART = 0.2
UNRELATED = 100.0  # a distance


class Axis(NamedTuple):
    """The values of a range that are tried, rising, and how many steps each lies from its start."""

    numbers: Array
    places: Array

    def nearest(self, places: Array) -> Array:
        return np.asarray(self.places[np.searchsorted((self.places[1:] + self.places[:-1]) / 2, places)])


@functools.lru_cache(maxsize=256)
def axis_of(span: Range, is_rate: bool) -> Axis:
    """Even steps from the start, and the ends. Each value has as few digits as tell it from its neighbours.

    A range that ends just below 1, as a momentum's does, steps in ratios of what is missing to 1.

    >>> axis_of(Range(0.001, 0.1, 0.003), is_rate=True).numbers[:8].tolist()
    [0.001, 0.0015, 0.0021, 0.003, 0.0042, 0.006, 0.0085, 0.012]
    """
    to_scale: Callable[[float], float]
    from_scale: Callable[[float], float]
    if span.low > 0 and (span.in_ratios or is_rate):
        to_scale, from_scale = math.log, math.exp
    elif span.low >= 0 and 0.9 <= span.high < 1:
        to_scale, from_scale = (lambda number: -math.log1p(-number)), (lambda place: -math.expm1(-place))
    else:
        to_scale, from_scale = float, float
    low, high = to_scale(span.low), to_scale(span.high)
    step = (high - low) / STEPS or 1.0
    if is_rate and span.low > 0:
        step = min(math.log(2) / 2, 2 * step)
    start = min(max(span.start, span.low), span.high)
    origin = to_scale(start)

    numbers = {span.low, start, span.high}
    counts = range(math.ceil((low - origin) / step + 0.5), math.floor((high - origin) / step + 0.5))
    for count in (each for each in counts if each and each % span.stride == 0):
        number = from_scale(origin + count * step)
        decimals = -math.floor(math.log10((from_scale(origin + (count + 1) * step) - number) / 4))
        numbers.add(round(number, min(decimals, 0) if span.is_whole else decimals))
    rising = sorted(number for number in numbers if span.low <= number <= span.high)
    return Axis(np.array(rising, float), np.array([(to_scale(number) - origin) / step for number in rising]))


class Space:
    """A point is a row: the number of its setting, and then its place on the axis of each of `ranges`."""

    def __init__(self, settings: Sequence[Setting]) -> None:
        self.settings = settings
        self.ranges = list(dict.fromkeys([RATE, *(key for each in settings for key in each.ranges)]))
        self.candidates = np.array([each.candidate for each in settings])
        self._axes: dict[tuple[int, Range], list[int]] = {}  # by column and range: the settings that have it
        first_starts: dict[tuple[str, str | None], float] = {}  # an optimizer's candidates share one origin
        for number, setting in enumerate(settings):
            for key, span in setting.ranges.items():
                start = first_starts.setdefault((key, setting.choices.get("optimizer")), span.start)
                self._axes.setdefault((1 + self.ranges.index(key), span._replace(start=start)), []).append(number)
        self._choices = _choices_as_coordinates(settings)
        self.keys = [*self.ranges, *self._choices]
        areas = np.array([np.mean(each.shape) if len(each.shape) else 1.0 for each in settings])
        is_fixed = np.array([not each.ranges for each in settings])
        self._rate_shifts = 2 * AREA * np.log2(np.maximum(areas, 0.1))
        self._rate_shifts += is_fixed * RATE_WIDTH * UNRELATED * (1 + np.arange(len(settings)))

    def settings_of(self, points: Array) -> Array:
        return points[:, 0].astype(int)

    def candidates_of(self, points: Array) -> Array:
        return np.asarray(self.candidates[self.settings_of(points)])

    def starts(self, settings: Array) -> Array:
        return np.column_stack([settings, np.zeros((len(settings), len(self.ranges)))])

    def points(self, orders: Sequence[Order]) -> Array:
        points = self.starts(np.array([order.setting for order in orders]))
        for column, axis, rows in self._axes_of(points):
            numbers = [orders[row].numbers[self.ranges[column - 1]] for row in rows]
            points[rows, column] = np.interp(numbers, axis.numbers, axis.places)
        return points

    def order(self, point: Array, replicate: int = 0, share: float = 1.0) -> Order:
        setting, numbers = int(point[0]), {}
        for column, axis, _ in self._axes_of(point[None]):
            key = self.ranges[column - 1]
            number = float(np.interp(point[column], axis.places, axis.numbers))
            numbers[key] = round(number) if self.settings[setting].ranges[key].is_whole else number
        return Order("tuning", setting, numbers, replicate, share)

    def nearest(self, points: Array) -> Array:
        """The points that can be tried."""
        nearest = self.starts(points[:, 0])
        for column, axis, rows in self._axes_of(points):
            nearest[rows, column] = axis.nearest(points[rows, column])
        return nearest

    def coordinates(self, points: Array, shortness: Array) -> list[Array]:
        """For each of `keys`, a row for each point. Rates are shifted so that the best ones should coincide."""
        settings = self.settings_of(points)
        rates = (points[:, 1] + self._rate_shifts[settings] - SHIFT * shortness) / RATE_WIDTH
        others = [column[:, None] / RANGE_WIDTH for column in points[:, 2:].T]
        return [rates[:, None], *others, *(rows[settings] for rows in self._choices.values())]

    def around(self, centres: Array, random: np.random.Generator) -> Array:
        """A point near each centre, of the same candidate. About two of its keys change, most by a few steps."""
        points, settings = centres.copy(), self.settings_of(centres)
        moved = random.random(points[:, 1:].shape) < 2.5 / len(self.ranges)
        sizes = 2.0 ** random.integers(0, 5, size=(len(points), 1))
        points[:, 1:] += moved * sizes * random.standard_normal(moved.shape)
        for setting in np.unique(settings):
            others = np.flatnonzero(self.candidates == self.candidates[setting])
            if len(others) > 1:
                weights = np.ones(len(others))
                for rows in self._choices.values():  # each choice stays in two draws of three
                    differs = (rows[others] != rows[setting]).any(axis=1)
                    weights[differs] *= (~differs).sum() / max(differs.sum(), 1) / 2
                points[settings == setting, 0] = random.choice(
                    others, (settings == setting).sum(), p=weights / weights.sum()
                )
        return points

    def _axes_of(self, points: Array) -> list[tuple[int, Axis, Array]]:
        """Each axis that some of the points have, with its column and their rows."""
        found, settings = [], self.settings_of(points)
        for (column, span), owners in self._axes.items():
            has_it = np.zeros(len(self.settings), bool)
            has_it[owners] = True
            if len(rows := np.flatnonzero(has_it[settings])):
                found.append((column, axis_of(span, column == 1), rows))
        return found


def _choices_as_coordinates(settings: Sequence[Setting]) -> dict[str, Array]:
    """For each key in which they differ, a row for each setting. Names lie 1 apart, and numbers in their order."""
    found = {}
    for key in dict.fromkeys(key for each in settings for key in each.choices):
        values = [each.choices.get(key, "") for each in settings]
        names = list(dict.fromkeys(value for value, each in zip(values, settings, strict=True) if each.ranges or value))
        if len(names) < 2:
            continue
        try:
            names.sort(key=float)
            rows = np.arange(len(names))[:, None] * min(1, 2 / (len(names) - 1))
        except ValueError:
            rows = np.eye(len(names)) / math.sqrt(2)
        found[key] = rows[[names.index(value) if value in names else 0 for value in values]]
    if "schedule" in found and all(len(each.shape) for each in settings):
        shapes = np.array([each.shape for each in settings]) / math.sqrt(len(settings[0].shape))
        found["schedule"] = np.column_stack([SCHEDULE_APART * found["schedule"], shapes / SHAPE_WIDTH])
    return found
