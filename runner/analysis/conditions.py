"""A comparison's conditions, side by side."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

from runner.analysis.candidate import RATE
from runner.analysis.comparison import Comparison
from runner.analysis.sentences import say
from runner.analysis.tables import DataFrame, frame
from runner.overrides import describe


class Change(NamedTuple):
    """Neighbouring conditions with different leaders."""

    before: Comparison
    after: Comparison

    @property
    def beaten(self) -> dict[str, Comparison]:
        """Each of the two leaders that is shown worse under the other condition."""
        elsewhere = {self.before.leader.name: self.after, self.after.leader.name: self.before}
        return {name: other for name, other in elsewhere.items() if name in other.verdict.beaten}


def conditions_table(comparisons: Sequence[Comparison]) -> DataFrame:
    return frame(
        {
            **each.condition,
            "leader": each.leader.name,
            "settings": describe({RATE: each.leader.best.trial.settings[RATE]} | each.leader.best.others),
            "score": each.leader.mean(each.metric.judged),
            "may cost": each.verdict.cost,
            "shown worse": ", ".join(each.verdict.beaten) or None,
        }
        for each in comparisons
    )


def changes(comparisons: Sequence[Comparison]) -> list[str]:
    """Where the answer changes, and whether that is more than luck."""
    neighbours = itertools.pairwise(comparisons)
    found = [Change(before, after) for before, after in neighbours if before.leader.name != after.leader.name]
    beaten = {name for each in comparisons for name in each.verdict.beaten}
    unbeaten = [candidate.name for candidate in comparisons[-1].candidates if candidate.name not in beaten]
    return say("comparison.changes", found, comparisons, unbeaten)
