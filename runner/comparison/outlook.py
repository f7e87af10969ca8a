"""What a comparison will train, as far as that can be told before it starts."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from runner.comparison.budget import Budget
from runner.comparison.planning import baseline_among, by_condition, takes_seeds
from runner.comparison.space import Space
from runner.methods.budget import Budgeted
from runner.methods.grid import Grid
from runner.methods.history import RATE, History
from runner.overrides import USERS_KEYS
from runner.statistics.looks import PLANNED
from runner.training.trial import Trial
from runner.words import counted, listed

_NO_SEED = "That gives advice but no verdict, which takes {seed} in the command."


class Outlook(NamedTuple):
    sentences: list[str]
    expected: float  # about the most trainings; under a limit in time, the least that give a verdict
    least: float = 0  # that give an answer


def of_grid(grid: Grid, planned: Sequence[Trial]) -> Outlook:
    settings = [Space.of(trial).setting for trial in planned]
    each = sum(grid.width if setting.ranges else 1 for setting in settings)
    if not takes_seeds(planned):
        return Outlook([f"This takes about {each:,} trainings. {_NO_SEED}"], each)
    counts = (grid.seeds,) if grid.seeds else PLANNED
    total = " to ".join(f"{each * count:,}" for count in sorted({counts[0], counts[-1]}))
    text = f"This takes about {total} trainings: {each:,} in each of {listed(counts, 'or')} replicates"
    if grid.rates > grid.width:
        text += f", or up to {len(settings) * grid.rates * counts[-1]:,} in all if the best rates lie far off"
    return Outlook([f"{text}. To set a limit, add task.budget."], each * counts[-1])


def of_budget(method: Budgeted, planned: Sequence[Trial], given: float | str) -> Outlook:
    conditions, budget = by_condition(planned), Budget.of(given)
    count, checks = len(conditions), 0 if planned[0].stacks else 1
    settings = [Space.of(trial).setting for trial in conditions[0]]
    history = History(settings, baseline_among(conditions[0]), seeds_matter=takes_seeds(planned))
    plan = method.outlook(history, 0 if budget.is_in_time else max(budget.trainings - checks, 0) / count)
    least, least_to_test = (count * each + checks for each in (plan.least, plan.least_to_test or plan.least))
    sentences = list(_ranges(planned))
    if budget.is_in_time:
        text = f"The budget is {given}. The first trainings will show how many fit in that"
        text += f"; a verdict takes {least_to_test} or more." if history.seeds_matter else f". {_NO_SEED}"
        return Outlook([*sentences, text], least_to_test, least)

    searching = math.floor(budget.trainings) - checks - count * plan.testing
    text = f"The budget is {given} full trainings: about {searching} to search"
    if plan.short:
        text += ", some of them as short runs"
    if checks:
        text += ", one to check your code"
    if plan.finalists:
        tested = "all" if plan.finalists == len(history.candidates) else f"the best {plan.finalists}"
        if len(history.candidates) == 2:
            tested = "both"
        seeds = counted(plan.testing // plan.finalists, "fresh seed")
        text += f", and {count * plan.testing} to test {tested} on up to {seeds}."
    elif history.seeds_matter:
        text += f". That gives advice but no verdict, which takes a budget of {least_to_test}."
    else:
        text += f". {_NO_SEED}"
    return Outlook([*sentences, text], budget.trainings, least)


def _ranges(planned: Sequence[Trial]) -> Iterator[str]:
    """How each that was typed is taken."""
    found = {key: each for trial in planned for key, each in Space.of(trial).setting.ranges.items()}
    for key, each in found.items():
        if key != RATE or any(RATE in Space.of(trial).typed for trial in planned):
            steps = "on a log scale" if each.in_ratios else "evenly"
            whole = ", in whole numbers" if each.is_whole else ""
            yield f"{key.removeprefix(USERS_KEYS)}: from {each.low:g} to {each.high:g}, {steps}{whole}."
