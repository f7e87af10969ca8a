"""Adds replicates from look to look, until more would not change the advice."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from runner.analysis.comparison import Comparison
from runner.analysis.stats import look_level
from runner.analysis.verdict import Look, Verdict
from runner.tasks.tuning import Entrant, Tuner

PLANNED = (10, 20, 40)


@dataclass
class Contest:
    """The candidates under one condition. `share` is its part of the error rate, among all the conditions."""

    entrants: list[Entrant]
    condition: dict[str, str]
    margin: float | None
    baseline: str | None
    share: float
    is_planned: bool
    looks: list[Look] = field(default_factory=list)
    stopped: set[str] = field(default_factory=set)

    @property
    def active(self) -> list[Entrant]:
        return [entrant for entrant in self.entrants if entrant.name not in self.stopped]

    @property
    def replicates(self) -> int:
        return max(len(entrant.runs) for entrant in self.entrants)

    def look(self) -> None:
        counts = {entrant.name: len(entrant.runs) for entrant in self.entrants if entrant.runs}
        if not self.looks or counts != self.looks[-1].counts:
            self.looks.append(Look(self._level(), counts))

    def comparison(self) -> Comparison:
        candidates = [entrant.candidate() for entrant in self.entrants if entrant.runs]
        samples, metric = [candidate.sample for candidate in candidates], candidates[0].metric
        verdict = Verdict(
            samples,
            metric,
            self.margin,
            self.baseline,
            looks=self.looks,
            next_level=self._level(),
            stopped=self.stopped,
        )
        return Comparison(self.condition, candidates, verdict)

    def goes_on(self) -> bool:
        """Stop the candidates that are ruled out, and say whether the last planned look could change anything."""
        verdict = self.comparison().verdict  # which shares `stopped`
        self.stopped |= {pair.behind for pair in verdict.pairs if pair.verdict == "better"}
        self.stopped -= {verdict.leader, self.baseline}
        return not verdict.is_settled_by(PLANNED[-1])

    def _level(self) -> float:
        return self.share * look_level(len(self.looks), self.is_planned)


def run_planned(tuner: Tuner, contests: Sequence[Contest], names: Sequence[str]) -> None:
    for count in PLANNED:
        run_to(tuner, contests, names, count)
        contests = [contest for contest in contests if count < PLANNED[-1] and contest.goes_on()]


def run_to(tuner: Tuner, contests: Sequence[Contest], names: Sequence[str], count: int | None) -> None:
    """One look, with `count` replicates of the candidates in `names`, or as many as each contest has already."""
    for wanted in {count or contest.replicates for contest in contests}:
        same = [contest for contest in contests if (count or contest.replicates) == wanted]
        tuner.advance([entrant for contest in same for entrant in contest.active if entrant.name in names], wanted)
    for contest in contests:
        contest.look()
