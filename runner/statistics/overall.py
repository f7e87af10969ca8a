"""One verdict on many data sets, which takes the data set as its unit.

Scores on different data sets cannot be averaged: one with a wide scale would decide alone. So the candidates are ranked
on each, and ordered by their mean rank, as in Demšar (2006), "Statistical comparisons of classifiers over multiple data
sets". Those ranks depend on who else takes part, so a pair is tested by its own scores, with Wilcoxon's signed ranks:

1. On each data set, the pair's gap is divided by the spread of its runs. That has no scale.
2. The data sets are ranked by the size of that, and each rank gets the sign of its gap.
3. If the two are alike, each sign is as likely as the other. All 2^D choices are counted, so the test is exact.

With one run on each data set there is no spread, all sizes tie, and this is the sign test. Holm's method allows for the
number of pairs.
"""

import math
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

from runner.settings import Array
from runner.statistics.intervals import ALPHA
from runner.statistics.pairs import judge_pair
from runner.statistics.ranking import difference, lead
from runner.statistics.verdict import Status, Verdict


class Record(NamedTuple):
    """A candidate against the reference. Each data set counts by its own 95% interval, whatever the margin."""

    wins: int
    ties: int
    losses: int


class Overall:
    """Of one verdict for each data set. Only those that have every candidate are ranked.

    Verdicts with equal `sources` were tested on the same rows, as two budgets may be, and together count as one unit.
    """

    def __init__(self, verdicts: Sequence[Verdict], sources: Sequence[Hashable] | None = None) -> None:
        self.verdicts, self.baseline = verdicts, verdicts[0].baseline
        names = list(dict.fromkeys(sample.name for verdict in verdicts for sample in verdict.samples))
        self.ranked = [number for number, verdict in enumerate(verdicts) if len(verdict.samples) == len(names)]
        ranks = [_ranks(verdicts[number]) for number in self.ranked]
        self.ranks = {name: np.array([each[name] for each in ranks]) for name in names}
        self.names = sorted(names, key=self.mean_rank)
        self.leader = self.names[0]
        self.reference = self.baseline or self.leader

        units: dict[Hashable, int] = {}
        self._unit_of = [units.setdefault(sources[each] if sources else each, len(units)) for each in self.ranked]
        self.units = len(units)
        # The leader is picked from all the candidates, so every pair is tested in effect.
        self.tests = len(names) - 1 if self.baseline else math.comb(len(names), 2)
        self._statuses = self._judge()

    def mean_rank(self, name: str) -> float:
        return float(self.ranks[name].mean())

    def status(self, name: str) -> Status:
        """How a candidate stands against the reference."""
        return self._statuses[name]

    def named(self, status: Status) -> list[str]:
        return [name for name in self.names if self.status(name) == status]

    @property
    def fewest_units(self) -> int:
        """With fewer, not even a lead on every one of them would be more than luck."""
        return math.ceil(math.log2(2 * self.tests / ALPHA))

    def record(self, name: str) -> Record:
        shared = [each for each in self.verdicts if name in each.by_name and self.reference in each.by_name]
        sides = [_side(verdict, name, self.reference) for verdict in shared]
        return Record(wins=sides.count(1), ties=sides.count(0), losses=sides.count(-1))

    def _judge(self) -> dict[str, Status]:
        """By Holm: the i-th smallest chance, counted from 0, may be `ALPHA` / (tests − i), until one is not."""
        signed_ranks = {name: self._signed_ranks(name) for name in self.names if name != self.reference}
        chances = {name: sign_flip_chance(ranks) for name, ranks in signed_ranks.items()}
        statuses: dict[str, Status] = dict.fromkeys(self.names, "undecided")
        statuses[self.reference] = "baseline" if self.baseline else "leader"
        for passed, name in enumerate(sorted(chances, key=chances.__getitem__)):
            if chances[name] > ALPHA / (self.tests - passed):
                break
            statuses[name] = "better" if signed_ranks[name].sum() > 0 else "worse"
        return statuses

    def _signed_ranks(self, name: str) -> Array:
        """For each unit. They are doubled, as ties give half ranks."""
        effects = np.array([_effect(self.verdicts[number], name, self.reference) for number in self.ranked])
        _, size_of, counts = np.unique(np.abs(effects), return_inverse=True, return_counts=True)
        doubled_ranks = (2 * counts.cumsum() - counts + 1)[size_of]
        return np.bincount(self._unit_of, np.sign(effects) * doubled_ranks).astype(int)


def sign_flip_chance(differences: Array) -> float:
    """The chance that whole numbers of these sizes, with random signs, add up to as far from zero as these do.

    >>> sign_flip_chance(np.array([1, 2, 3])), sign_flip_chance(np.array([-1, 2, 3]))
    (0.25, 0.5)
    """
    smaller_side = min(differences[differences > 0].sum(), -differences[differences < 0].sum())
    chances = np.zeros(smaller_side + 1)  # that the negative ones add up to 0, 1, 2, ...
    chances[0] = 1
    for size in np.abs(differences):
        shifted = np.concatenate([np.zeros(size), chances])[: len(chances)]
        chances = (chances + shifted) / 2
    return min(2 * float(chances.sum()), 1.0)


def _ranks(verdict: Verdict) -> dict[str, float]:
    """From 1 for the best. Candidates that tie share the mean of their ranks."""
    tied = [[verdict.samples[0]]]
    for sample in verdict.samples[1:]:
        if lead(tied[-1][0], sample, verdict.margin, paired=verdict.paired) == 0:
            tied[-1].append(sample)
        else:
            tied.append([sample])
    ranks: dict[str, float] = {}
    for group in tied:
        ranks |= dict.fromkeys((sample.name for sample in group), len(ranks) + (len(group) + 1) / 2)
    return ranks


def _side(verdict: Verdict, name: str, reference: str) -> int:
    """1 for a win and −1 for a loss, by a 95% interval of its own. A single run gives none, so its score decides."""
    first, second = verdict.by_name[name], verdict.by_name[reference]
    pair = judge_pair(first, second, verdict.margin, ALPHA, paired=verdict.paired)
    if pair.replicates == 1:
        return lead(first, second, verdict.margin, paired=verdict.paired)
    if not (pair.significant or pair.verdict == "better"):
        return 0
    return 1 if pair.ahead == name else -1


def _effect(verdict: Verdict, name: str, reference: str) -> float:
    """The candidate's lead, in standard deviations of a run (Cohen's d). It is infinite where runs show no spread."""
    first, second = verdict.by_name[name], verdict.by_name[reference]
    if verdict.paired:
        count = min(len(first.gains), len(second.gains))
        first, second = first.first(count), second.first(count)
    side = lead(first, second, verdict.margin, paired=verdict.paired)
    gap = difference(first, second, verdict.margin, paired=verdict.paired).gap
    variances = [sample.variance for sample in (first, second) if len(sample.completed) > 1]
    if side == 0:
        return 0.0
    if math.isnan(gap) or not any(variances):
        return side * math.inf
    return gap / math.sqrt(sum(variances) / len(variances))
