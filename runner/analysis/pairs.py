"""The verdict on one pair of candidates."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from math import isnan, nan
from typing import Literal

import numpy as np
from scipy.special import bdtrc

from runner.analysis.stats import Scored, Spread, spread
from runner.settings import Array


@dataclass(frozen=True)
class Sample:
    """A candidate's test scores in each replicate, signed so that more is better. NaN is a divergence."""

    name: str
    gains: Array
    rows: Sequence[Scored | None] = ()  # likewise signed
    marks: Sequence[object] = ()  # equal for two candidates only if their runs are the same
    slack: float = 0.0  # by how much two estimates of its score disagree

    def standing(self, count: int | None = None) -> tuple[float, float]:
        """Sorts the best first, by its first `count` replicates. One that diverged more often ranks lower."""
        lost = np.isnan(gains := self.gains[:count])
        return float(lost.mean()), 0.0 if lost.all() else -float(gains[~lost].mean())


@dataclass(frozen=True)
class Pair:
    """`ahead` leads `behind` by `difference`, with an interval from `low` to `high`. These are NaN without scores."""

    ahead: str
    behind: str
    difference: float
    low: float
    high: float
    verdict: Literal["better", "equivalent", "undecided"]
    seeds_needed: int | None = None  # for an undecided pair, the replicates that would probably decide it,
    data_needed: float | None = None  # or else how many times the data
    replicates: int = 0
    spread: Spread | None = field(default=None, repr=False)

    def other(self, name: str) -> str:
        return self.behind if name == self.ahead else self.ahead

    def lead_of(self, name: str) -> tuple[float, float, float]:
        """The difference, low and high, as seen from one of the two."""
        return (
            (self.difference, self.low, self.high) if name == self.ahead else (-self.difference, -self.high, -self.low)
        )

    def as_data(self) -> Mapping[str, object]:
        cells = {key: value for key, value in vars(self).items() if key != "spread"}
        return {key: None if isinstance(x, float) and isnan(x) else x for key, x in cells.items()}


def judge_pair(first: Sample, second: Sample, margin: float, level: float, next_level: float) -> Pair:
    """On the replicates that both have. `next_level` is that of the look which a forecast is for."""
    count = min(len(first.gains), len(second.gains))
    ahead, behind = sorted((first, second), key=lambda sample: sample.standing(count))
    differences, is_whole = ahead.gains[:count] - behind.gains[:count], ~np.isnan(ahead.gains[:count])
    both, outlasts = ~np.isnan(differences), is_whole * 1 - ~np.isnan(behind.gains[:count])
    wins, losses = int((outlasts > 0).sum()), int((outlasts < 0).sum())
    is_sturdier = wins == count or (wins > 0 and 2 * bdtrc(wins - 1, wins + losses, 0.5) <= level)  # a sign test
    pair = Pair(ahead.name, behind.name, nan, nan, nan, "better" if is_sturdier else "undecided", replicates=count)
    if not both.any() or both.sum() + wins + losses < 2:
        return pair

    # To diverge is to lose by the widest gap seen. Any wider would swell the spread, and so help the loser.
    means = np.where(both, differences, outlasts * np.abs(differences[both]).max())[both | (outlasts != 0)]
    found, gap = spread(means, _row_differences(ahead, behind, both)), float(means.mean())
    half = float(found.half_width(level))
    pair = replace(pair, difference=gap, low=gap - half, high=gap + half)
    if found.deviation() <= 1e-12 * np.abs(ahead.gains[:count][both]).max():  # a coarse score that ties proves nothing
        is_same = len(ahead.marks) > 0 and ahead.marks[:count] == behind.marks[:count]
        return replace(pair, verdict="equivalent" if is_same else pair.verdict)
    slack = max(ahead.slack, behind.slack)
    if abs(gap) + half + slack < margin and wins + losses == 0:
        return replace(pair, verdict="equivalent")
    if is_sturdier or gap > max(half, slack):
        return replace(pair, verdict="better")
    if slack > abs(gap):
        return pair
    needed = found.replicates_needed(gap, margin, next_level)
    more_data = None if needed else found.data_needed(gap, margin, next_level)
    return replace(pair, seeds_needed=needed, data_needed=more_data, spread=found)


def _row_differences(ahead: Sample, behind: Sample, both: Array) -> list[Scored]:
    """None at all, unless each replicate that both completed has the same rows for the two."""
    found = []
    for a, b, is_used in zip(ahead.rows, behind.rows, both, strict=False):
        if is_used:
            if a is None or b is None or not np.array_equal(a.units, b.units):
                return []
            found.append(Scored(a.values.astype(np.float64) - b.values, a.units))
    return found
