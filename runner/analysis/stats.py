"""Intervals and verdicts over seeds."""

import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import stdtrit

from runner.settings import Array

ALPHA = 0.05
MOST_SEEDS = 100_000


def half_width(deviation: float | Array, count: int | Array, alpha: float = ALPHA) -> Array:
    """Half the two-sided t interval of a mean."""
    return np.asarray(stdtrit(count - 1, 1 - alpha / 2) * deviation / np.sqrt(count))


def mean_interval(values: Sequence[float] | Array) -> tuple[float, float]:
    """The mean, and half its 95% interval. Either is NaN if there are too few values."""
    if len(values) < 2:
        return float(values[0]) if len(values) else math.nan, math.nan
    return float(np.mean(values)), float(half_width(float(np.std(values, ddof=1)), len(values)))


@dataclass(frozen=True)
class Pair:
    """`ahead` leads `behind` by `difference` on average, with an interval from `low` to `high`."""

    ahead: str
    behind: str
    difference: float
    low: float
    high: float
    verdict: Literal["better", "equivalent", "undecided"]
    seeds_needed: int | None = None  # for an undecided pair, if the mean and spread seen so far hold


def judge(gains: Mapping[str, Array], margin: float, identical: Callable[[str, str], bool]) -> list[Pair]:
    """A verdict on each pair of candidates, whose `gains` (more is better) are paired by seed.

    The intervals are paired t intervals that hold together at 95%, by Bonferroni's correction.
    """
    names = sorted(gains, key=lambda name: -gains[name].mean())
    alpha = ALPHA / math.comb(len(names), 2)
    pairs = []
    for ahead, behind in itertools.combinations(names, 2):
        differences = gains[ahead] - gains[behind]
        mean, deviation = float(differences.mean()), float(differences.std(ddof=1))
        if deviation <= 1e-12 * np.abs(gains[ahead]).max():  # a coarse score that ties is no proof of a zero spread
            pairs.append(
                Pair(ahead, behind, mean, mean, mean, "equivalent" if identical(ahead, behind) else "undecided")
            )
            continue
        half = float(half_width(deviation, len(differences), alpha))
        interval = ahead, behind, mean, mean - half, mean + half
        if abs(mean) + half < margin:
            pairs.append(Pair(*interval, "equivalent"))
        elif mean > half:
            pairs.append(Pair(*interval, "better"))
        else:
            pairs.append(Pair(*interval, "undecided", _seeds_needed(max(mean, margin - mean), deviation, alpha)))
    return pairs


def _seeds_needed(room: float, deviation: float, alpha: float) -> int | None:
    counts = np.unique(np.geomspace(2, MOST_SEEDS, 500).round().astype(int))
    enough = counts[half_width(deviation, counts, alpha) < room]
    return int(enough[0]) if len(enough) else None
