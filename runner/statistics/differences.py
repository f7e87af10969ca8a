"""The gap between two candidates, and how well it is known."""

from typing import NamedTuple

import numpy as np

from runner.statistics.samples import RowScores, Sample
from runner.statistics.variance import Variance, paired_variance


class Difference(NamedTuple):
    gap: float  # by how much the first candidate leads
    variance: Variance
    freedom: float  # the degrees of freedom of that variance


def paired_difference(first: Sample, second: Sample) -> Difference | None:
    """The mean difference over replicates that share their seeds. None if the scores are too few.

    Where only one diverged, it loses by the widest gap seen. Any wider would swell the variance, and so help the loser.
    Where both did, the replicate is left out.
    """
    first_lost, second_lost = np.isnan(first.gains), np.isnan(second.gains)
    gaps = first.gains - second.gains
    if np.isnan(gaps).all():
        return None
    widest = np.nanmax(np.abs(gaps))
    gaps[first_lost] = -widest
    gaps[second_lost] = widest
    gaps = gaps[~(first_lost & second_lost)]
    if len(gaps) < 2:
        return None
    variance = paired_variance(gaps, _row_differences(first, second))
    return Difference(float(gaps.mean()), variance, min(len(gaps), variance.units) - 1)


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
