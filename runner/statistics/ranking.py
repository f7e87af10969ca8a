"""Which of two candidates is ahead, whether or not that is more than luck."""

import functools
import math
from collections.abc import Iterable

from runner.statistics.differences import Difference, paired_difference, welch_difference
from runner.statistics.samples import Sample


def ranked(samples: Iterable[Sample], margin: float, *, paired: bool) -> list[Sample]:
    """Best first. Ties keep their order."""

    def order(one: Sample, other: Sample) -> int:
        return -lead(one, other, margin, paired=paired)

    return sorted(samples, key=functools.cmp_to_key(order))


def lead(first: Sample, second: Sample, margin: float, *, paired: bool) -> int:
    """1 if `first` is ahead, −1 if `second` is, and 0 for a tie.

    That goes by the mean score, with the penalty for divergences. Failing that, the one that diverged less is ahead.
    """
    if not (first.diverged or second.diverged):
        return _sign(first.mean - second.mean)
    if paired:
        count = min(len(first.gains), len(second.gains))
        first, second = first.first(count), second.first(count)
    gap = difference(first, second, margin, paired=paired).gap
    return _sign(gap) or _sign(second.diverged / len(second.gains) - first.diverged / len(first.gains))


def difference(first: Sample, second: Sample, margin: float, *, paired: bool) -> Difference:
    return paired_difference(first, second, margin) if paired else welch_difference(first, second, margin)


def _sign(number: float) -> int:
    return 0 if number == 0 or math.isnan(number) else int(math.copysign(1, number))
