"""The verdict on one pair of candidates."""

from dataclasses import dataclass, field
from math import nan
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
from scipy.special import bdtrc

from runner.statistics.differences import paired_difference
from runner.statistics.intervals import t_quantile
from runner.statistics.samples import Sample
from runner.statistics.variance import Variance

Decision: TypeAlias = Literal["better", "equivalent", "undecided"]
ROUNDING = 1e-12  # a standard error below this share of the scores is none at all


class Lead(NamedTuple):
    """By how much a candidate leads, with an interval."""

    gap: float
    low: float
    high: float


@dataclass(frozen=True)
class Pair:
    """`ahead` leads `behind` by `difference`, with an interval from `low` to `high`. These are NaN without scores."""

    ahead: str
    behind: str
    difference: float
    low: float
    high: float
    verdict: Decision
    replicates: int
    variance: Variance | None = field(default=None, repr=False)  # of an undecided pair that more evidence could decide

    def other(self, name: str) -> str:
        return self.behind if name == self.ahead else self.ahead

    def lead_of(self, name: str) -> Lead:
        """The difference as one of the two sees it."""
        if name == self.ahead:
            return Lead(self.difference, self.low, self.high)
        return Lead(-self.difference, -self.high, -self.low)


def judge_pair(first: Sample, second: Sample, margin: float, level: float) -> Pair:
    """Judge two candidates on the replicates that both have, by a t interval that misses with the chance `level`.

    They are equivalent if the interval lies inside ±`margin`. Otherwise the one ahead is better if it excludes zero.
    """
    count = min(len(first.gains), len(second.gains))
    ahead, behind = sorted((first.first(count), second.first(count)), key=Sample.standing)
    wins = int((np.isnan(behind.gains) & ~np.isnan(ahead.gains)).sum())
    losses = int((np.isnan(ahead.gains) & ~np.isnan(behind.gains)).sum())
    diverges_less = wins == count or (wins > 0 and 2 * bdtrc(wins - 1, wins + losses, 0.5) <= level)  # a sign test
    by_divergence: Decision = "better" if diverges_less else "undecided"

    difference = paired_difference(ahead, behind)
    if difference is None:
        return Pair(ahead.name, behind.name, nan, nan, nan, by_divergence, count)
    gap, variance, freedom = difference
    deviation = float(variance.deviation(variance.replicates))
    half_width = t_quantile(freedom, level) * deviation

    def decided(verdict: Decision, open_variance: Variance | None = None) -> Pair:
        return Pair(ahead.name, behind.name, gap, gap - half_width, gap + half_width, verdict, count, open_variance)

    if deviation <= ROUNDING * np.abs(ahead.completed).max():  # a coarse score that ties proves nothing
        are_identical = len(ahead.fingerprints) > 0 and ahead.fingerprints == behind.fingerprints
        return decided("equivalent" if are_identical else by_divergence)
    estimator_gap = max(ahead.estimator_gap, behind.estimator_gap)
    if abs(gap) + half_width + estimator_gap < margin and wins + losses == 0:
        return decided("equivalent")
    if diverges_less or gap > max(half_width, estimator_gap):
        return decided("better")
    if estimator_gap > abs(gap):
        return decided("undecided")
    return decided("undecided", variance)
