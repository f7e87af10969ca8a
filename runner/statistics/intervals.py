"""A gap with its interval, and Student's interval of a mean: x̄ ± t · s / √n, for n values whose deviation is s."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from runner.settings import Array

Decision: TypeAlias = Literal["better", "equivalent", "undecided"]
ALPHA = 0.05  # the chance that any interval of a verdict misses its truth


@dataclass(frozen=True)
class Gap:
    """`ahead` leads `behind` by `difference`, with an interval from `low` to `high`. NaN stands for too few scores."""

    ahead: str
    behind: str
    difference: float
    low: float
    high: float
    verdict: Decision
    replicates: int  # of the candidate that has fewer

    @property
    def has_interval(self) -> bool:
        """Differences without any spread give none: a coarse score that ties proves nothing."""
        return self.low < self.high

    @property
    def significant(self) -> bool:
        """Whether the interval excludes zero, whatever the margin."""
        return self.has_interval and self.low > 0

    def lead_of(self, name: str) -> tuple[float, float, float]:
        """The difference and its interval, as one of the two sees them."""
        if name == self.ahead:
            return self.difference, self.low, self.high
        return -self.difference, -self.high, -self.low


@functools.lru_cache(maxsize=1000)
def t_quantile(freedom: float, level: float) -> float:
    """How many standard errors to each side give an interval that misses with the chance `level`.

    >>> round(t_quantile(9, 0.05), 3)
    2.262
    """
    from scipy.special import stdtrit  # here, since a stored result and a single run need no SciPy

    return float(stdtrit(freedom, 1 - level / 2))


def mean_interval(values: Sequence[float] | Array) -> tuple[float, float]:
    """The mean, and half its 95% interval. Either is NaN if there are too few values."""
    if len(values) == 0:
        return math.nan, math.nan
    if len(values) == 1:
        return float(values[0]), math.nan
    return float(np.mean(values)), float(half_widths(np.asarray(values)))


def half_widths(values: Array) -> Array:
    """Half the 95% interval of each mean down the first axis; 0 for a single row."""
    count = len(values)
    if count < 2:
        return np.zeros(values.shape[1:])
    return np.asarray(t_quantile(count - 1, ALPHA) * values.std(axis=0, ddof=1) / np.sqrt(count))
