"""The gap between two candidates, and how well it is known.

A run that diverged has no score. Against one that completed it loses by the penalty: the widest gap seen between
completed runs, or the margin if that is wider. A heavier penalty would swell the variance, and so help the loser.
Two runs that both diverged say nothing of the gap. Only completed runs count as degrees of freedom.
"""

import math
from typing import NamedTuple

import numpy as np

from runner.statistics.samples import RowScores, Sample
from runner.statistics.variance import Variance, paired_variance


class Difference(NamedTuple):
    gap: float = math.nan  # by how much the first candidate leads
    variance: Variance | None = None  # None if the runs are too few
    freedom: float = 0  # the degrees of freedom of that variance
    safe_freedom: float = 0  # those that a verdict must hold at too, where these may be too many


def paired_difference(first: Sample, second: Sample, margin: float) -> Difference:
    """The mean difference over replicates that share their seeds."""
    gaps = first.gains - second.gains
    completed = len(gaps)
    if first.diverged or second.diverged:
        first_lost, second_lost = np.isnan(first.gains), np.isnan(second.gains)
        completed = int(np.sum(~first_lost & ~second_lost))
        if not completed:
            return Difference()
        penalty = max(np.nanmax(np.abs(gaps)), margin)
        gaps[first_lost] = -penalty
        gaps[second_lost] = penalty
        gaps = gaps[~(first_lost & second_lost)]
    if completed < 2:
        return Difference(float(gaps.mean()))
    variance = paired_variance(gaps, _row_differences(first, second))
    freedom = min(completed, variance.units) - 1
    return Difference(float(gaps.mean()), variance, freedom, freedom)


def welch_difference(first: Sample, second: Sample, margin: float) -> Difference:
    """The mean difference over every run of one against every run of the other (Welch 1947).

    For each candidate, n runs completed, a share p of all its N, with the mean m and the sample variance s².

        gap = m₁ − m₂
        variance = v₁ + v₂, where v = s² / n
        freedom = (v₁ + v₂)² / (v₁² / (n₁ − 1) + v₂² / (n₂ − 1))

    A few runs often understate their own spread, and that formula then trusts the many of the other side: with 2
    against 20, its 95% interval misses one time in eight. So with unequal counts the safe freedom is the smaller n − 1.

    Where runs diverged, the gap is p₁ p₂ (m₁ − m₂) + (p₁ − p₂) · penalty. The variance of p₁ − p₂ is taken from the
    pooled share p, as p (1 − p) (1 / N₁ + 1 / N₂): a few runs that all completed do not show that none can diverge.
    """
    if not (len(first.completed) and len(second.completed)):
        return Difference()
    gap, both_complete, luck_of_diverging = first.mean - second.mean, 1.0, 0.0
    if first.diverged or second.diverged:
        widest = max(first.completed.max() - second.completed.min(), second.completed.max() - first.completed.min())
        penalty = max(float(widest), margin)
        first_share, second_share = (len(each.completed) / len(each.gains) for each in (first, second))
        pooled = 1 - (first.diverged + second.diverged) / (len(first.gains) + len(second.gains))
        share_variance = pooled * (1 - pooled) * (1 / len(first.gains) + 1 / len(second.gains))
        luck_of_diverging = (penalty + abs(gap)) ** 2 * share_variance  # a loss also forgoes the usual gap
        both_complete = first_share * second_share
        gap = both_complete * gap + (first_share - second_share) * penalty

    n1, n2 = len(first.completed), len(second.completed)
    if min(n1, n2) < 2:
        return Difference(gap)
    v1, v2 = first.variance / n1, second.variance / n2
    variance = both_complete**2 * (v1 + v2) + luck_of_diverging
    if not v1 + v2 > 0:
        return Difference(gap)
    share = v1 / (v1 + v2)
    freedom = 1 / (share**2 / (n1 - 1) + (1 - share) ** 2 / (n2 - 1))
    equal_counts = (first.variance + second.variance) / (v1 + v2)  # the runs of each that would give this variance
    return Difference(gap, Variance(0.0, variance, equal_counts), freedom, freedom if n1 == n2 else min(n1, n2) - 1)


def _row_differences(first: Sample, second: Sample) -> list[RowScores]:
    """None at all, unless each replicate that both completed has the same rows for the two."""
    found = []
    for replicate, (one, other) in enumerate(zip(first.rows, second.rows, strict=False)):
        if np.isnan(first.gains[replicate]) or np.isnan(second.gains[replicate]):
            continue
        if one is None or other is None or not np.array_equal(one.units, other.units):
            return []
        found.append(RowScores(one.values.astype(np.float64) - other.values, one.units))
    return found
