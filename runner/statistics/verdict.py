"""The verdict on several candidates: who leads, how each pair stands, and what choosing the leader may cost."""

import itertools
import math
from collections.abc import Collection, Sequence
from typing import Literal, NamedTuple, TypeAlias

from runner.statistics import power
from runner.statistics.intervals import ALPHA
from runner.statistics.pairs import Lead, Pair, judge_pair
from runner.statistics.samples import Sample

DEFAULT_MARGIN = 0.01  # of the best score

Status: TypeAlias = Literal["leader", "baseline", "better", "worse", "equivalent", "undecided", "ruled out"]


class Look(NamedTuple):
    """A time at which the candidates were judged."""

    level: float  # the chance that any of its intervals misses
    counts: dict[str, int]  # each candidate's replicates by then


class Verdict:
    """Judges every pair, or with a `baseline` only those that hold it.

    A look's level is split evenly among its pairs (Bonferroni), so their intervals hold together. A pair keeps the
    level of the look that last added to it. Without `looks` there is one, at `ALPHA`, and never another.

    `next_level` is that of the look which forecasts are for. Candidates that were `stopped` early rank last.
    """

    def __init__(
        self,
        samples: Sequence[Sample],
        margin: float | None = None,
        baseline: str | None = None,
        *,
        looks: Sequence[Look] = (),
        next_level: float = ALPHA,
        stopped: Collection[str] = (),
    ) -> None:
        self.baseline, self.next_level, self.stopped = baseline, next_level, frozenset(stopped)
        self.looks = tuple(looks) or (Look(ALPHA, {sample.name: len(sample.gains) for sample in samples}),)
        self.samples = sorted(samples, key=lambda sample: (sample.name in stopped, sample.standing()))
        self.leader = self.samples[0].name
        self.margin = DEFAULT_MARGIN * abs(self.samples[0].standing()[1]) if margin is None else margin
        self.pairs = [
            judge_pair(first, second, self.margin, self._level_of(first, second))
            for first, second in itertools.combinations(self.samples, 2)
            if baseline in (None, first.name, second.name)
        ]
        self.reference = baseline or self.leader
        self.against: dict[str, Pair] = {  # each other candidate's pair with the reference
            pair.other(self.reference): pair for pair in self.pairs if self.reference in (pair.ahead, pair.behind)
        }

    def status(self, name: str) -> Status:
        """How a candidate stands against the reference."""
        if name == self.reference:
            return "baseline" if self.baseline else "leader"
        pair = self.against[name]
        if pair.verdict == "undecided" and name in self.stopped:
            return "ruled out"
        if pair.verdict == "better" and name == pair.behind:
            return "worse"
        return pair.verdict

    def named(self, status: Status) -> list[str]:
        """The candidates that stand so against the reference, best first."""
        return [name for name in self.against if self.status(name) == status]

    @property
    def undecided(self) -> list[Pair]:
        return [self.against[name] for name in self.named("undecided")]

    @property
    def beaten(self) -> list[str]:
        """The candidates that some other is shown to be better than."""
        return list(dict.fromkeys(pair.behind for pair in self.pairs if pair.verdict == "better"))

    @property
    def cost(self) -> float:
        """The most by which any other candidate may beat the leader.

        That is the top of its lead over the reference, less the bottom of the leader's. So through a baseline, two
        intervals add up.
        """
        leads = {name: pair.lead_of(name) for name, pair in self.against.items()}
        leads[self.reference] = Lead(0.0, 0.0, 0.0)
        leaders_low = leads.pop(self.leader).low
        costs = [lead.high - leaders_low for lead in leads.values()]
        return max([0.0, *(cost for cost in costs if not math.isnan(cost))])

    def forecast(self, pair: Pair) -> power.Forecast:
        return power.forecast(pair, self.margin, self.next_level / len(self.pairs))

    def _level_of(self, first: Sample, second: Sample) -> float:
        """The pair's share of the first look at which both had the replicates that it is judged on."""
        count = min(len(first.gains), len(second.gains))
        for look in self.looks:
            if look.counts.get(first.name, 0) >= count and look.counts.get(second.name, 0) >= count:
                break
        candidates = len(look.counts)
        return look.level / (candidates - 1 if self.baseline else math.comb(candidates, 2))
