"""Intervals: of a mean over seeds, and of the difference between two candidates. docs/comparing.md has the method."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, stdtrit

from runner.settings import Array

ALPHA = 0.05
POWER = 0.8
MOST_REPLICATES = 1000


def mean_interval(values: Sequence[float] | Array) -> tuple[float, float]:
    """The mean, and half its 95% t interval. Either is NaN if there are too few values."""
    if len(values) < 2:
        return float(values[0]) if len(values) else math.nan, math.nan
    return float(np.mean(values)), float(half_widths(np.asarray(values)))


def half_widths(values: Array) -> Array:
    """Half the 95% t interval of each mean down the first axis; 0 for a single row."""
    if (count := len(values)) < 2:
        return np.zeros(values.shape[1:])
    return np.asarray(stdtrit(count - 1, 1 - ALPHA / 2) * values.std(axis=0, ddof=1) / np.sqrt(count))


def look_level(look: int, planned: bool) -> float:
    """The share of `ALPHA` that a look, counted from 0, may spend. However many follow, they add up to no more.

    >>> [round(look_level(look, planned=False), 4) for look in range(4)], look_level(0, planned=True)
    ([0.025, 0.0083, 0.0042, 0.0025], 0.0125)
    """
    return ALPHA / 4 if planned and look < 3 else ALPHA / ((look + 1) * (look + 2))


class Scored(NamedTuple):
    """One replicate's test rows: a value for each, and the number of the unit (a row or a group) that it belongs to."""

    values: Array
    units: Array


@dataclass(frozen=True)
class Spread:
    """The variance of a mean difference: `floor`, which only more data lowers, and what more replicates would."""

    floor: float
    reducible: float
    replicates: int
    units: float = math.inf

    def deviation(self, replicates: int | Array | None = None) -> Array:
        return np.asarray(np.sqrt(self.floor + self.reducible * self.replicates / self._count(replicates)))

    def half_width(self, level: float, replicates: int | Array | None = None) -> Array:
        freedom = np.minimum(self._count(replicates), self.units) - 1
        return np.asarray(stdtrit(freedom, 1 - level / 2) * self.deviation(replicates))

    def replicates_needed(self, gap: float, margin: float, level: float) -> int | None:
        """The fewest that would decide the pair four times in five, if the gap and spread seen so far are the truth."""
        counts = np.arange(self.replicates + 1, MOST_REPLICATES + 1)
        enough = counts[_power(gap, margin, self.half_width(level, counts), self.deviation(counts)) >= POWER]
        return int(enough[0]) if len(enough) else None

    def data_needed(self, gap: float, margin: float, level: float) -> float | None:
        """Likewise, by what factor the test rows would have to grow."""
        factors = np.geomspace(1, 1000, 200)
        half, deviation = self.half_width(level, MOST_REPLICATES), self.deviation(MOST_REPLICATES)
        enough = factors[_power(gap, margin, half / factors**0.5, deviation / factors**0.5) >= POWER]
        return float(f"{enough[0]:.2g}") if self.floor and len(enough) else None

    def _count(self, replicates: int | Array | None) -> int | Array:
        return self.replicates if replicates is None else replicates


def _power(gap: float, margin: float, half: Array, deviation: Array) -> Array:
    def within(limit: Array) -> Array:
        return np.asarray(ndtr((limit - gap) / deviation) - ndtr((-limit - gap) / deviation))

    return np.asarray(1 - within(half) + within(np.clip(margin - half, 0, half)))


def spread(means: Array, rows: Sequence[Scored] = ()) -> Spread:
    """From each replicate's mean difference and, where they are known, the differences in its test rows.

    Rows term: the variance of the overall mean that comes from which units were sampled. Runs term: max(s² − w, 0) / J,
    where s² is the variance of the J `means`, and w is that part of it which the rows term already holds.
    """
    count, between = len(means), float(means.var(ddof=1))
    units, places = np.unique(np.concatenate([each.units for each in rows] or [np.zeros(0)]), return_inverse=True)
    if len(units) < 2:
        return Spread(0.0, between / count, count)
    centre = np.mean([each.values.mean() for each in rows])
    is_one_test_set = all(np.array_equal(each.units, rows[0].units) for each in rows)
    usual = np.mean([each.values for each in rows], axis=0) if is_one_test_set else 0  # which s² knows nothing of

    sums, squares, times, within = np.zeros(len(units)), 0.0, np.zeros(len(units)), 0.0
    for (values, _), own in zip(rows, np.split(places, np.cumsum([len(r.units) for r in rows[:-1]])), strict=True):
        present, own = np.unique(own, return_inverse=True)
        shares = np.bincount(own, values - centre) / len(values) / len(rows)
        sums[present] += shares
        times[present] += 1
        squares += float(shares @ shares)
        left = np.bincount(own, values - usual - (values - usual).mean()) / len(values)
        within += float(left @ left) * len(present) / max(len(present) - 1, 1) / max(len(rows) - is_one_test_set, 1)
    correction = len(units) / (len(units) - 1)
    of_rows, of_runs = sums @ sums * correction, max(between - within, 0) / count
    # What a unit's replicates have in common stays, however often it is tested.
    lasting = (sums @ sums - squares) * correction * (times @ times) / max(float(times @ (times - 1)), 1)
    floor = float(np.clip(lasting, 0, of_rows))
    return Spread(floor, float(of_rows + of_runs - floor), count, len(units))
