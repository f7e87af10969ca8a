"""Units for rows that follow each other in time."""

import math

import numpy as np

from runner.settings import Array

FEWEST, MOST = 3, 20


def time_blocks(rows: int) -> Array:
    """The block of each of so many rows in order: √rows / 3 blocks of equal length.

    Neighbouring rows depend on each other, and long blocks of them hardly do. So each block is one unit, as in the
    method of batch means. Blocks are few, since an interval that is too wide costs less than one that is too narrow.
    They are not fitted to the correlation seen: a short series understates that, and noise hides a slow drift.

    >>> np.bincount(time_blocks(200))
    array([50, 50, 50, 50])
    """
    count = min(max(math.isqrt(rows) // 3, FEWEST), MOST)
    return np.arange(rows) * count // rows
