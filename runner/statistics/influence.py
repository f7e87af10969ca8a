"""Whether one unit, such as a seed or a data set, decides which mean is the best."""

from typing import NamedTuple

import numpy as np

from runner.settings import Array

FEWEST_UNITS = 5
FAR_OUT = 6  # times the spread of the other units


class Decider(NamedTuple):
    unit: int
    leader: int  # by the mean over all the units
    otherwise: int  # by the mean without that one


def decider(gains: Array) -> Decider | None:
    """From `gains` (candidates, units): an outlying unit without which another candidate would have the best mean.

    In a close race any unit may tip the lead. So its gap between those two must also lie far outside the others'.
    """
    count = gains.shape[1]
    if count < FEWEST_UNITS or not np.isfinite(gains).all():
        return None
    totals = gains.sum(axis=1)
    leader = int(totals.argmax())
    for unit, otherwise in enumerate((totals[:, None] - gains).argmax(axis=0)):
        if otherwise == leader:
            continue
        gaps = gains[leader] - gains[otherwise]
        others = np.delete(gaps, unit)
        if gaps[unit] - others.mean() > FAR_OUT * others.std(ddof=1):
            return Decider(unit, leader, int(otherwise))
    return None
