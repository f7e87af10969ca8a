"""A comparison's conditions, side by side."""

import itertools
from collections.abc import Hashable, Mapping, Sequence
from typing import NamedTuple

from runner.analysis.across import Across
from runner.analysis.candidate import RATE
from runner.analysis.comparison import Comparison
from runner.analysis.comparison_plots import budgets_figure
from runner.analysis.digits import digits
from runner.analysis.report import Section
from runner.analysis.sentences import say
from runner.analysis.styles import Style
from runner.analysis.tables import Table, as_number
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


def across_of(comparisons: Sequence[Comparison]) -> Across:
    return Across({each.name: each.standings for each in comparisons}, "condition", list(map(_source, comparisons)))


def leaders_section(comparisons: Sequence[Comparison]) -> Section:
    return Section("The leader under each", changes(comparisons), _leaders_table(comparisons), name="leaders")


def scores_sections(comparisons: Sequence[Comparison], across: Across, styles: Mapping[str, Style]) -> list[Section]:
    budgets = _by_number(comparisons)
    return across.scores_sections(styles, "conditions", budgets_figure(budgets, styles) if budgets else None)


def _source(comparison: Comparison) -> Hashable:
    """Equal for conditions that we know to be tested on the same rows."""
    if comparison.design.has_row_scores and not comparison.design.has_own_data:
        return comparison.leader.best.trial.fingerprint
    return comparison.name


def _by_number(comparisons: Sequence[Comparison]) -> dict[float, Comparison]:
    """Empty, unless they differ in one setting that is a positive number, and their scores may share an axis."""
    kinds = {(each.leader.best.trial.fingerprint, each.metric) for each in comparisons}
    if len(kinds) > 1 or len(comparisons[0].condition) > 1 or "condition" in comparisons[0].condition:
        return {}
    numbers = {as_number(*each.condition.values()) or 0.0: each for each in comparisons}
    return numbers if min(numbers) > 0 and len(numbers) == len(comparisons) else {}


def _leaders_table(comparisons: Sequence[Comparison]) -> Table:
    data = Table.of(
        {
            **each.condition,
            "leader": each.leader.name,
            "settings": describe({RATE: each.leader.best.trial.settings[RATE]} | each.leader.best.others),
            "score": each.leader.mean(each.metric.judged),
            "may cost": each.verdict.cost,
            "shown worse": ", ".join(each.verdict.beaten) or None,
        }
        for each in comparisons
    ).data
    readable = {key: data[key] for key in [*comparisons[0].condition, "leader"]}
    readable["peak rate"] = [each.leader.best.rate for each in comparisons]
    readable["score"] = [each.standings.leading_score for each in comparisons]
    readable["another is better by at most"] = [cost and digits(cost) for cost in data["may cost"]]
    if any(data["shown worse"]):
        readable["shown worse"] = data["shown worse"]
    return Table(data, readable)


def changes(comparisons: Sequence[Comparison]) -> list[str]:
    """Where the answer changes, and whether that is more than luck."""
    neighbours = itertools.pairwise(comparisons)
    found = [Change(before, after) for before, after in neighbours if before.leader.name != after.leader.name]
    beaten = {name for each in comparisons for name in each.verdict.beaten}
    unbeaten = [candidate.name for candidate in comparisons[-1].candidates if candidate.name not in beaten]
    return say("comparison.changes", found, comparisons, unbeaten, bool(beaten))
