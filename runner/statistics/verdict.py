"""The verdict on several candidates: who leads, how each pair stands, and what choosing the leader may cost."""

import itertools
import math
from collections.abc import Collection, Sequence
from typing import Literal, NamedTuple, TypeAlias

from runner.statistics import power
from runner.statistics.intervals import ALPHA
from runner.statistics.pairs import Pair, judge_pair
from runner.statistics.ranking import ranked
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
    If they are `paired`, their replicates have the same seeds in the same order.
    """

    def __init__(
        self,
        samples: Sequence[Sample],
        margin: float | None = None,
        baseline: str | None = None,
        *,
        paired: bool = True,
        looks: Sequence[Look] = (),
        next_level: float = ALPHA,
        stopped: Collection[str] = (),
    ) -> None:
        self.paired = paired
        self.baseline, self.next_level, self.stopped = baseline, next_level, frozenset(stopped)
        self.looks = tuple(looks) or (Look(ALPHA, {sample.name: len(sample.gains) for sample in samples}),)
        best = max((each.mean for each in samples if len(each.completed) and each.name not in stopped), default=0.0)
        self.margin = DEFAULT_MARGIN * abs(best) if margin is None else margin
        self.samples = sorted(ranked(samples, self.margin, paired=paired), key=lambda sample: sample.name in stopped)
        self.by_name = {sample.name: sample for sample in self.samples}
        self.leader = self.samples[0].name
        self.pairs = [
            judge_pair(first, second, self.margin, self._level_of(first, second), paired=paired)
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
    def cost(self) -> float | None:
        """The most by which any other candidate may beat the leader, or None if the scores set no bound.

        That is the top of its lead over the reference, less the bottom of the leader's. So through a baseline, two
        intervals add up.
        """
        leaders_low, _ = self._bounds(self.leader)
        rivals_high = max(self._bounds(sample.name)[1] for sample in self.samples[1:])
        cost = max(rivals_high - leaders_low, 0.0)
        return cost if math.isfinite(cost) else None

    def forecast(self, pair: Pair) -> power.Forecast:
        return power.forecast(pair, self.next_level / len(self.pairs))

    def _bounds(self, name: str) -> tuple[float, float]:
        """On a candidate's lead over the reference. Without an interval, a verdict still tells its side of zero."""
        if name == self.reference:
            return 0.0, 0.0
        pair = self.against[name]
        if pair.has_interval or pair.verdict == "equivalent":
            _, low, high = pair.lead_of(name)
            return low, high
        status = self.status(name)
        return 0.0 if status == "better" else -math.inf, 0.0 if status == "worse" else math.inf

    def _level_of(self, first: Sample, second: Sample) -> float:
        """The pair's share of the first look at which both had the replicates that it is judged on."""
        count = min(len(first.gains), len(second.gains))
        names = first.name, second.name
        with_both = [look for look in self.looks if min(look.counts.get(name, 0) for name in names) >= count]
        look = with_both[0] if with_both else self.looks[-1]
        candidates = len(look.counts)
        return look.level / (candidates - 1 if self.baseline else math.comb(candidates, 2))
