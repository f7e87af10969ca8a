"""How a budget will be spent, as far as that can be told before any training."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from runner.analysis.sentences import say
from runner.settings import InputError
from runner.tasks.budget.account import FIRST_TEST
from runner.tasks.budget.condition import settings_of
from runner.tasks.budget.final import Final, finalist_count
from runner.tasks.budget.lengths import Lengths
from runner.tasks.budget.limits import Budget
from runner.tasks.budget.search import Search, kept_for_testing
from runner.tasks.budget.spending import least_budget, too_small
from runner.tasks.tuning import Arm


class Shares(NamedTuple):
    """The trainings that go to each purpose, in all conditions together."""

    rates: float
    screening: float
    tuning: float
    testing: float
    finalists: int


def require_fair(conditions: Sequence[Sequence[Arm]], budget: float | str) -> None:
    least, trainings = least_budget(_searches(conditions)), Budget.of(budget).trainings
    if trainings is not None and trainings < least:
        raise InputError(too_small(budget, least))


def outlook(conditions: Sequence[Sequence[Arm]], budget: float | str) -> list[str]:
    searches, trainings = _searches(conditions), Budget.of(budget).trainings
    least, count, candidates = least_budget(searches), len(conditions), len(conditions[0])
    owed = {"rates": 0.0, "screening": 0.0}
    for search in searches:
        for training in search.owed():
            owed[training.purpose] += float(search.cost(training))
    rest = math.floor(((trainings or least) - least) / count)  # in each condition, once it has climbed a little
    testing = kept_for_testing(rest, candidates)
    shares = Shares(
        **owed, tuning=count * (rest - testing), testing=count * testing, finalists=finalist_count(testing, candidates)
    )
    usual = [arm.usual for arms in conditions for arm in arms]
    lengths = list(map(Lengths.of, usual))
    why_not_short = ""
    if all(each.share == 1 for each in lengths):
        can_shorten = conditions[0][0].trainer.shortens(usual[0])
        why_not_short = "the runs are too short already" if can_shorten else "the command has no {steps}"
    return say(
        "budget.plan",
        budget=budget,
        is_time=trainings is None,
        lengths=lengths,
        why_not_short=why_not_short,
        settings=sum(len(search.settings) for search in searches),
        candidates=candidates,
        shares=shares,
        least=least,
        least_to_test=least + count * FIRST_TEST,
    )


def _searches(conditions: Sequence[Sequence[Arm]]) -> list[Search]:
    return [Search(settings_of(arms), Final()) for arms in conditions]
