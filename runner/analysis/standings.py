"""What the tables, the sentences and the figures all read off the findings under one condition."""

import math
from collections.abc import Iterable

import numpy as np

from runner.analysis.digits import supported, typical
from runner.findings.stored import RATE, Condition, Contrast, Standing, Tried
from runner.overrides import as_text, flatten


def status_of(condition: Condition, standing: Standing) -> str:
    """Of the equivalent candidates, those that are shown to differ by less than the margin are told apart."""
    if standing.status == "equivalent" and (pair := condition.against[standing.name]).significant:
        return "slightly better" if pair.ahead == standing.name else "slightly worse"
    if standing.status == "leader" and standing is not condition.leader:
        return "led at the last look"
    return standing.status


def settings_of(condition: Condition, standing: Standing) -> dict[str, str]:
    """Its value of each setting that was tuned for any candidate. One that was not tuned has its own."""
    if standing.best is None and not standing.scores:
        return {}
    own = standing.best.settings if standing.best else {}
    if all(key in own for key in condition.tuned) or standing.trial is None:
        return own
    given = flatten(standing.trial["config"]) | standing.trial["choices"]
    return {key: own.get(key) or as_text(given[key]) for key in condition.tuned if key in own or key in given}


def rate_of(condition: Condition, standing: Standing) -> float | None:
    return Tried(settings_of(condition, standing)).rate


def others_of(condition: Condition, standing: Standing) -> dict[str, str]:
    return {key: value for key, value in settings_of(condition, standing).items() if key != RATE}


def rates_tried(standing: Standing) -> list[Tried]:
    """At full length and with the best of its other settings, from the lowest rate."""
    others = standing.best.others if standing.best else {}
    found = [each for each in standing.tried if each.share == 1 and each.others == others and RATE in each.settings]
    return sorted(found, key=lambda each: each.rate or 0)


def precision_of(condition: Condition) -> float:
    """The half-width that sets the digits of the scores: that of the means, or of their gaps if that is less."""
    of_means = typical(each.half_width for each in condition.candidates)
    return float(np.fmin(of_means, half_width_of(condition.against.values())))


def half_width_of(pairs: Iterable[Contrast]) -> float:
    return typical((pair.high - pair.low) / 2 for pair in pairs)


def means_of(condition: Condition) -> list[str]:
    """With the digits that their intervals support."""
    return supported([each.mean for each in condition.candidates], precision_of(condition))


def bound_of(condition: Condition) -> float | None:
    """The most by which another may beat the leader, unless that is as large as the scores themselves."""
    scores = [score for each in condition.candidates for score in each.scores if math.isfinite(score)]
    if not condition.cost or not scores:
        return condition.cost
    size = max(scores) - min(scores) if min(scores) < 0 < max(scores) else abs(condition.leader.mean)
    return condition.cost if condition.cost < size else None


def open_pairs(condition: Condition) -> dict[str, Contrast]:
    """The undecided pairs with the reference, under the other candidate's name."""
    return {name: condition.against[name] for name in condition.named("undecided")}


def rounded_up(replicates: int) -> int:
    """A forecast is no more exact than this.

    >>> rounded_up(23), rounded_up(161)
    (25, 170)
    """
    step = 5 if replicates <= 100 else 10
    return math.ceil(replicates / step) * step
