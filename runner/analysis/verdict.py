"""The verdict on a field of candidates: who leads, what that choice may cost, and what would settle the rest."""

import itertools
import math
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from runner.analysis.pairs import Pair, Sample, judge_pair
from runner.analysis.stats import ALPHA, mean_interval
from runner.analysis.tables import DataFrame, frame
from runner.metrics import Metric

DEFAULT_MARGIN = 0.01  # of the best score


class Look(NamedTuple):
    """A time at which the candidates were judged."""

    level: float  # shared among its pairs
    counts: dict[str, int]  # each candidate's replicates by then


class Verdict:
    """A pair keeps the level of the look that last added to it. Without `looks` there is one, and never another."""

    def __init__(
        self,
        samples: Sequence[Sample],
        metric: Metric,
        margin: float | None = None,
        baseline: str | None = None,
        *,
        looks: Sequence[Look] = (),
        next_level: float = ALPHA,
        stopped: Collection[str] = (),
    ) -> None:
        self.samples = sorted(samples, key=lambda sample: (sample.name in stopped, sample.standing()))
        self.metric, self.baseline, self.stopped = metric, baseline, stopped
        self.leader = self.samples[0].name
        self.margin = DEFAULT_MARGIN * abs(self.samples[0].standing()[1]) if margin is None else margin
        self.looks = looks or [Look(ALPHA, {sample.name: len(sample.gains) for sample in samples})]
        self.pairs = [
            judge_pair(a, b, self.margin, self._level(a, b), next_level / self._pair_count(len(samples)))
            for a, b in itertools.combinations(self.samples, 2)
            if baseline in (None, a.name, b.name)
        ]
        self.reference = baseline or self.leader  # whose pairs are shown
        self.against = {p.other(self.reference): p for p in self.pairs if self.reference in (p.ahead, p.behind)}

    def word(self, name: str) -> str:
        """How a candidate stands against the reference."""
        if (pair := self.against.get(name)) is None:
            return "baseline" if self.baseline else "leader"
        if pair.verdict == "undecided" and name in self.stopped:
            return "ruled out"
        return "worse" if pair.verdict == "better" and pair.behind == name else pair.verdict

    @property
    def undecided(self) -> list[Pair]:
        return [pair for name, pair in self.against.items() if self.word(name) == "undecided"]

    @property
    def cost(self) -> float:
        """The most by which any other may beat the leader. Through a baseline, two intervals add up."""
        leads = {name: pair.lead_of(name) for name, pair in self.against.items()} | {self.reference: (0.0, 0.0, 0.0)}
        costs = [high - leads[self.leader][1] for name, (_, _, high) in leads.items() if name != self.leader]
        return max([0.0, *(cost for cost in costs if not math.isnan(cost))])

    def is_settled_by(self, replicates: int) -> bool:
        """Whether so many could decide none of the open pairs, even if its gap moved by two of its deviations."""
        for pair in self.undecided:
            if pair.spread:
                room = max(abs(pair.difference), self.margin - abs(pair.difference)) + 2 * pair.spread.reducible**0.5
                if room > pair.spread.half_width(self.looks[-1].level / len(self.pairs), replicates):
                    return False
        return True

    def table(self) -> DataFrame:
        rows = []
        for sample in self.samples:
            mean, half = mean_interval(-self.metric.sign * sample.gains[~np.isnan(sample.gains)])
            rows.append(
                {"candidate": sample.name, self.metric.test: mean, "± 95%": half, "replicates": len(sample.gains)}
                | {"diverged": int(np.isnan(sample.gains).sum())}
                | {f"against the {'baseline' if self.baseline else 'leader'}": self.word(sample.name)}
            )
        return frame(rows)

    def findings(self) -> list[str]:
        subject = f"The baseline, {self.baseline}, is" if self.baseline else "It is"
        sentences = {
            "worse": f"{subject} better than {{}}.",
            "better": f"{subject} worse than {{}}.",
            "equivalent": f"{subject} equivalent to {{}}, within a margin of {self.margin:.2g}.",
            "undecided": "Undecided against {}.",
            "ruled out": "Ruled out by another candidate: {}.",
        }
        words = {name: self.word(name) for name in self.against}
        groups = {word: [name for name in words if words[name] == word] for word in sentences}
        return [sentences[word].format(", ".join(names)) for word, names in groups.items() if names]

    def advice(self, settings: str = "") -> str:
        use, cost = f"Use {self.leader}{f', with {settings}' * bool(settings)}.", self.cost
        if any(math.isnan(pair.difference) or pair.low == pair.high for pair in self.undecided):
            return f"{use} The scores cannot say what that may cost against the undecided candidates."
        if not cost:
            return f"{use} It costs nothing against any other candidate."
        share = cost / (abs(self.samples[0].standing()[1]) or math.nan)
        within = f"{cost:.2g} in {self.metric.test}" + f" ({share:.1%})" * (share < 1)
        return f"{use} Against any other candidate that costs at most {within}, with 95% confidence."

    def forecasts(self, unit: str = "replicates") -> list[str]:
        """What would help each undecided pair."""
        more, data, blind = [], [], []
        for pair in self.undecided:
            name = pair.other(self.reference)
            if pair.seeds_needed:
                more.append(f"{name} (about {pair.seeds_needed:,} {unit})")
            elif pair.spread and pair.spread.floor:
                data.append(name + (f" (about {pair.data_needed:g} times the rows)" if pair.data_needed else ""))
            else:
                blind.append(name)
        return [
            sentence.format(", ".join(names))
            for sentence, names in (
                (f"More {unit} would probably decide {{}}; that is an estimate, from the gaps seen so far.", more),
                (f"More {unit} are unlikely to decide {{}}: that takes more data, or a wider margin.", data),
                (f"The {unit} so far cannot say how many more would decide {{}}.", blind),
            )
            if names
        ]

    def _level(self, *samples: Sample) -> float:
        count = min(len(sample.gains) for sample in samples)
        look = next(look for look in self.looks if all(look.counts.get(each.name, 0) >= count for each in samples))
        return look.level / self._pair_count(len(look.counts))

    def _pair_count(self, candidates: int) -> int:
        return candidates - 1 if self.baseline else math.comb(candidates, 2)
