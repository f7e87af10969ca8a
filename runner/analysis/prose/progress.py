"""What a comparison has spent, and how it stands before its end."""

import math

from runner.analysis.digits import digits
from runner.analysis.prose.advice import at_settings
from runner.analysis.prose.verdicts import statuses
from runner.findings.stored import Condition, Findings, Spending
from runner.words import counted, direction, duration, in_words, naming, paragraph, paragraphs, trainings

_PURPOSES = {"testing": "fresh seeds", "checks": "checking your code", "failures": "trainings that failed"}


def spent(spending: Spending) -> str:
    count = trainings(spending.spent)
    if not spending.budget:
        return f"This took {count} trainings."
    if spending.most_seconds:
        text = f"This took {duration(spending.seconds)} of the {spending.budget} allowed, for {count} full trainings"
    else:
        text = f"This spent {count} of the {spending.budget} trainings allowed"
    parts = [f"{trainings(cost)} on {_PURPOSES.get(key, key)}" for key, cost in spending.spent_on.items() if cost]
    launches = f" That was {spending.launches:,} launches." if (spending.launches or 0) > spending.spent + 0.5 else ""
    return f"{text}{naming(parts, ': {}')}.{launches}"


def left(spending: Spending | None) -> str:
    if spending is None:
        return ""
    if spending.most_seconds:
        seconds = max(spending.most_seconds - spending.seconds, 0)
        return f"{duration(seconds).capitalize()} of the {spending.budget} is left."
    if spending.budget is None:
        return f"{counted(int(spending.spent), 'training')} ended so far."
    if isinstance(spending.budget, str):
        return ""
    return f"{trainings(max(spending.budget - spending.spent, 0))} of the {spending.budget} trainings are left."


def line(findings: Findings) -> str:
    """The best few under each condition."""
    fronts = []
    for condition in findings.conditions:
        score, front = _front(condition)
        if front:
            names = ", ".join(f"{name} {digits(value, 3)}" for name, value in list(front.items())[:3])
            fronts.append(f"So far{f' at {condition.name}' if condition.name else ''}, by {score}: {names}.")
    return paragraph(*fronts, left(findings.spending))


def so_far(condition: Condition) -> list[str]:
    leader, design = condition.leader, condition.design
    if not leader.has_score:
        return ["No training has completed yet."]
    best = (
        f"So far the best is {leader.name}{at_settings(condition, leader)}, by {in_words(_front(condition)[0])} "
        f"({direction(design.maximize)})."
    )
    if not condition.judged:
        return [best, "There is no verdict yet, so that may be luck."]
    look = f"At the last look, after {counted(condition.looks[-1], design.unit)}, {condition.judged[0]} led."
    return paragraphs(best, paragraph(look, *statuses(condition)))


def _front(condition: Condition) -> tuple[str, dict[str, float]]:
    """The score by which the leader leads, and the value of each candidate that has it too."""
    first, candidates = condition.leader, condition.candidates
    if not any(math.isnan(each.mean) for each in candidates[:2]):
        return condition.design.score, {each.name: each.mean for each in candidates if not math.isnan(each.mean)}
    alike = [each for each in candidates if each.best and first.best and each.best.share == first.best.share]
    scores = {each.name: each.tuning_score for each in alike if not math.isnan(each.tuning_score)}
    return condition.design.tuning_score, scores
