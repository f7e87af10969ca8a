"""Student's t interval of a mean: x̄ ± t · s / √n, for n values whose standard deviation is s."""

import functools
import math
from collections.abc import Sequence

import numpy as np

from runner.settings import Array

ALPHA = 0.05  # the chance that any interval of a verdict misses its truth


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
