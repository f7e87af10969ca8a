"""Two ways to win that need no interval. A few wild runs widen an interval, and so would protect the settings that
had them. Both take the gains of shared seeds, with NaN for a divergence.
"""

import numpy as np

from runner.settings import Array
from runner.statistics.intervals import ALPHA


def chance_of_all(seeds: int) -> float:
    """That one of two equals wins on every seed: the sign test."""
    return 0.5**seeds


def wins_every_seed(gains: Array, others: Array) -> bool:
    """And on enough that luck does not explain it.

    >>> [wins_every_seed(np.ones(seeds), np.zeros(seeds)) for seeds in (4, 5)]
    [False, True]
    """
    seeds = min(len(gains), len(others))
    wins = np.nan_to_num(gains[:seeds], nan=-np.inf) > np.nan_to_num(others[:seeds], nan=-np.inf)
    return chance_of_all(seeds) <= ALPHA and bool(wins.all())


def only_others_diverge(gains: Array, others: Array) -> bool:
    """In half their runs or more. That leaves too few scores for a verdict, but is no reason to keep them."""
    return bool(len(gains) and not np.isnan(gains).any() and 0 < len(others) <= 2 * np.isnan(others).sum())
