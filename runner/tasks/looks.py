"""Adds replicates from look to look, until more would not change the advice."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from runner.analysis.comparison import Comparison
from runner.statistics.looks import PLANNED, is_worth_going_on, look_level, stopped_after
from runner.statistics.verdict import Look, Verdict
from runner.tasks.tuning import Arm, Tuner


@dataclass
class SequentialComparison:
    """The candidates under one condition. `share` is its part of the error rate, among all the conditions."""

    arms: list[Arm]
    condition: dict[str, str]
    margin: float | None
    baseline: str | None
    share: float
    is_planned: bool
    looks: list[Look] = field(default_factory=list)
    stopped: frozenset[str] = frozenset()

    @property
    def active(self) -> list[Arm]:
        return [arm for arm in self.arms if arm.name not in self.stopped]

    @property
    def replicates(self) -> int:
        return max(len(arm.runs) for arm in self.arms)

    def look(self) -> None:
        counts = {arm.name: len(arm.runs) for arm in self.arms if arm.runs}
        if not self.looks or counts != self.looks[-1].counts:
            self.looks.append(Look(self._level(), counts))

    def comparison(self) -> Comparison:
        candidates = [arm.candidate() for arm in self.arms if arm.runs]
        verdict = Verdict(
            [candidate.sample for candidate in candidates],
            self.margin,
            self.baseline,
            looks=self.looks,
            next_level=self._level(),
            stopped=self.stopped,
        )
        return Comparison(self.condition, candidates, verdict)

    def _level(self) -> float:
        return self.share * look_level(len(self.looks), self.is_planned)


def run_planned(tuner: Tuner, sequentials: Sequence[SequentialComparison], names: Sequence[str]) -> None:
    """Look at each of `PLANNED`. A candidate that is shown worse stops there, as does a settled condition."""
    *earlier, last = PLANNED
    for count in earlier:
        run_to(tuner, sequentials, names, count)
        unsettled = []
        for each in sequentials:
            verdict = each.comparison().verdict
            each.stopped = stopped_after(verdict)
            if is_worth_going_on(verdict, each.stopped, last):
                unsettled.append(each)
        sequentials = unsettled
        if unsettled:
            tuner.study.show_standings()
    run_to(tuner, sequentials, names, last)


def run_to(tuner: Tuner, sequentials: Sequence[SequentialComparison], names: Sequence[str], count: int | None) -> None:
    """One look, with `count` replicates of the candidates in `names`, or as many as each condition has already."""
    for wanted in {count or each.replicates for each in sequentials}:
        same = [each for each in sequentials if (count or each.replicates) == wanted]
        tuner.advance([arm for each in same for arm in each.active if arm.name in names], wanted)
    for each in sequentials:
        each.look()
