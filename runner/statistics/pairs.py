"""The verdict on one pair of candidates."""

from dataclasses import dataclass, field
from math import isfinite, nan

import numpy as np

from runner.statistics.divergence import diverges_less
from runner.statistics.intervals import Decision, Gap, t_quantile
from runner.statistics.ranking import difference, lead
from runner.statistics.samples import Sample
from runner.statistics.variance import Variance

ROUNDING = 1e-12  # a standard error below this share of the scores is none at all


@dataclass(frozen=True)
class Pair(Gap):
    margin: float = 0.0  # within which the two could be equivalent
    variance: Variance | None = field(default=None, repr=False)  # of an undecided pair that more evidence could decide

    def other(self, name: str) -> str:
        return self.behind if name == self.ahead else self.ahead


def judge_pair(first: Sample, second: Sample, margin: float, level: float, *, paired: bool = True) -> Pair:
    """Judge two candidates by a t interval that misses with the chance `level`. If `paired`, on the seeds of both.

    They are equivalent if the interval lies inside ±`margin`. Otherwise the one ahead is better if it excludes zero.
    Two that diverge differently are never equivalent, and the one ahead is also better if it is shown to diverge less.
    That test and the interval then get half of `level` each.

    Three things make it harder to decide. `optimism` widens the interval, where a setting was picked from several.
    `caution` is what the interval would gain with the fewest degrees of freedom that its variance could have. And
    `estimator_gap` is how far apart two estimates of one score lie, so that a smaller difference means nothing.
    """
    count = min(len(first.gains), len(second.gains))
    if paired:
        first, second = first.first(count), second.first(count)
    ahead, behind = (first, second) if lead(first, second, margin, paired=paired) >= 0 else (second, first)
    gap, variance, freedom, safe_freedom = difference(ahead, behind, margin, paired=paired)

    without_interval: Decision = "undecided"
    if not _diverge_alike(ahead, behind, paired):
        margin, level = 0.0, level / 2
        if diverges_less(ahead, behind, level):
            without_interval = "better"

    deviation = nan if variance is None else float(variance.deviation(variance.replicates))
    if not isfinite(deviation):
        return Pair(ahead.name, behind.name, gap, nan, nan, without_interval, count, margin)
    if deviation <= ROUNDING * ahead.scale:
        are_identical = len(ahead.fingerprints) > 0 and ahead.fingerprints == behind.fingerprints
        return Pair(ahead.name, behind.name, gap, gap, gap, "equivalent" if are_identical else without_interval, count)

    half_width = t_quantile(freedom, level) * deviation
    low, high = gap - half_width - behind.optimism, gap + half_width + ahead.optimism
    caution = t_quantile(safe_freedom, level) * deviation - half_width
    estimator_gap = max(ahead.estimator_gap, behind.estimator_gap)
    verdict = without_interval
    if max(-low, high) + caution + estimator_gap < margin:
        verdict = "equivalent"
    elif low > caution and gap > estimator_gap:
        verdict = "better"
    is_a_matter_of_evidence = estimator_gap <= abs(gap) and not (ahead.optimism or behind.optimism)
    if verdict != "undecided" or not is_a_matter_of_evidence:
        variance = None
    return Pair(ahead.name, behind.name, gap, low, high, verdict, count, margin, variance)


def _diverge_alike(first: Sample, second: Sample, paired: bool) -> bool:
    """Whether neither diverged, or both at the same seeds."""
    if not (first.diverged or second.diverged):
        return True
    return paired and np.array_equal(np.isnan(first.gains), np.isnan(second.gains))
