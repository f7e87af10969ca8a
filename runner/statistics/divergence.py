"""How often a candidate diverges, and whether another does so more."""

import math

import scipy

from runner.statistics.intervals import ALPHA
from runner.statistics.samples import Sample


def diverges_less(first: Sample, second: Sample, level: float) -> bool:
    """Fisher's exact test, with half of `level` for each direction.

    If the two are alike, the divergences fall on any of their runs by chance. This is the chance that so few fall on
    `first`. Shared seeds make candidates diverge together, if anything, and the test is then on the safe side.
    """
    diverged, runs = first.diverged + second.diverged, len(first.gains) + len(second.gains)
    ways = sum(
        math.comb(len(first.gains), own) * math.comb(len(second.gains), diverged - own)
        for own in range(first.diverged + 1)
    )
    return ways / math.comb(runs, diverged) <= level / 2


def highest_risk(sample: Sample) -> float:
    """The top of the 95% interval for its chance of diverging (Clopper and Pearson).

    >>> import numpy as np
    >>> round(highest_risk(Sample("a", np.array([np.nan] + 19 * [1.0]))), 3)
    0.249
    """
    if not len(sample.completed):
        return 1.0
    return float(scipy.special.betaincinv(sample.diverged + 1, len(sample.completed), 1 - ALPHA / 2))
