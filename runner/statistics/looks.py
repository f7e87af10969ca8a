"""Judging again as replicates are added: how the looks share the error rate, and when to stop."""

from collections.abc import Collection

from runner.statistics.intervals import ALPHA
from runner.statistics.power import half_width_at
from runner.statistics.verdict import Verdict

PLANNED = (10, 20, 40)  # the replicates at each look of a comparison that decides for itself when to stop


def look_level(look: int, planned: bool) -> float:
    """The share of `ALPHA` that a look, counted from 0, may spend. However many follow, they add up to no more.

    The k-th look gets 1 / (k (k + 1)), a series whose sum is 1. Planned looks share its first three terms evenly.

    >>> [round(look_level(look, planned=False), 4) for look in range(4)], look_level(0, planned=True)
    ([0.025, 0.0083, 0.0042, 0.0025], 0.0125)
    """
    if planned and look < len(PLANNED):
        return ALPHA / (len(PLANNED) + 1)
    return ALPHA / ((look + 1) * (look + 2))


def stopped_after(verdict: Verdict) -> frozenset[str]:
    """The candidates that get no more replicates: those shown worse than another, but for the leader and baseline."""
    return (verdict.stopped | set(verdict.beaten)) - {verdict.leader, verdict.baseline}


def is_worth_going_on(verdict: Verdict, stopped: Collection[str], replicates: int) -> bool:
    """Whether so many replicates could decide a pair that is still open.

    A pair is decided once its half-width is less than the distance from its gap to zero, or to the margin. The gap may
    yet move, so it is granted two standard errors of the variance that replicates reduce.
    """
    level = verdict.looks[-1].level / len(verdict.pairs)
    for pair in verdict.undecided:
        if pair.variance is None or pair.other(verdict.reference) in stopped:
            continue
        gap = abs(pair.difference)
        distance = max(gap, pair.margin - gap) + 2 * pair.variance.reducible**0.5
        if half_width_at(replicates, pair.variance, level) < distance:
            return True
    return False
