"""Every config that a comparison may train, composed and checked before any does."""

import collections
import contextlib
import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from runner.analysis.ranking import shared_metric
from runner.overrides import PEAK_KEYS, as_text, describe, flatten
from runner.settings import InputError
from runner.tasks.base import Compose
from runner.tasks.tuning import Arm, Ladder
from runner.training.checks import check
from runner.training.trial import Trial

CONDITION = "condition"  # the key under which a condition of task.conditions has its name
_FIXED = {
    "seed": "each replicate gives all candidates one seed, so that they are paired",
    "data.replicate": "the comparison sets it",
    "data.all_rows": "a comparison needs rows that are held out",
}


class Condition(NamedTuple):
    labels: dict[str, str]  # what tables call it
    values: dict[str, Any]  # its overrides

    @property
    def name(self) -> str:
        return self.labels[CONDITION] if list(self.labels) == [CONDITION] else describe(self.labels)


def conditions(named: Mapping[str, Any] | None, across: Mapping[str, Sequence[Any]]) -> list[Condition]:
    """Each that is named, with every combination of the values in `across`."""
    wholes = [Condition({CONDITION: str(name)}, flatten(given)) for name, given in (named or {}).items()]
    return [
        Condition(whole.labels | _texts(varied), _joined(whole.values, varied))
        for whole in wholes or [Condition({}, {})]
        for varied in grid(across)
    ]


def grid(options: Mapping[str, Sequence[Any]]) -> list[dict[str, Any]]:
    return [dict(zip(options, values, strict=True)) for values in itertools.product(*options.values())]


def ladder(
    compose: Compose,
    name: str,
    values: Mapping[str, Any],
    condition: Condition,
    tuned: Mapping[str, Any],
    factors: Mapping[int, float],
) -> Iterator[Trial]:
    """One candidate under one condition, with one choice of the tuned settings, at each rate that it can take."""
    if fixed := [key for key in (*values, *tuned) if key in _FIXED]:
        raise InputError(f"{fixed[0]} cannot be set in a candidate, tuned or varied: {_FIXED[fixed[0]]}")
    values = _joined(condition.values, values, tuned)
    if "data.path" in condition.values and "data" not in values:  # as on the command line
        values = {"data": "file"} | values
    try:
        own = check(compose(values))
    except InputError as error:
        raise InputError(f"{error}\n{_place(name, condition, tuned)}") from None
    if own.data.replicate is not None or own.data.all_rows:
        key = "data.all_rows" if own.data.all_rows else "data.replicate"
        raise InputError(f"{key} cannot be set in a comparison: {_FIXED[key]}")

    settings = {"candidate": name, **condition.labels, **_texts(tuned)}
    tags = {"candidate": name}
    if condition.labels:
        tags["condition"] = condition.name
    if tuned:
        tags["tuned"] = " ".join(tuned)
    sample = check(Trial(own.replicated(0).config))  # its notes and warnings are those of a replicate's split
    others = {key: value for key, value in values.items() if key not in PEAK_KEYS}
    for rung, factor in factors.items():
        rate = f"{own.optimizer.lr * factor:.4g}"
        try:
            trial = check(compose(others | {"optimizer.lr": float(rate)}))
        except InputError:  # such as a floor above this peak
            if rung:
                continue
            trial = own
        if rung in (-1, 1) and _has_same_rates(trial, own):
            raise InputError(
                f"the rates of {name} do not follow optimizer.lr, so it cannot be tuned. "
                "Give each part of its schedule the peak as max_lr: ${schedule.max_lr}"
            )
        vars(trial).update(notes=sample.notes, warnings=sample.warnings)
        yield trial.but(settings=settings | {"optimizer.lr": rate}, tags=tags | {"rung": str(rung)})


def arms(trials: Sequence[Trial]) -> list[list[Arm]]:
    """The planned trials, by condition and then by candidate."""
    by_condition = collections.defaultdict[str, dict[str, dict[str, Ladder]]](dict)
    for trial in trials:
        ladders = by_condition[trial.tags.get("condition", "")].setdefault(trial.tags["candidate"], {})
        setting = repr([trial.settings[key] for key in trial.tags.get("tuned", "").split()])
        ladders.setdefault(setting, Ladder({})).trials[int(trial.tags["rung"])] = trial
    found = []
    for candidates in by_condition.values():
        usual = [each.trials[0] for ladders in candidates.values() for each in ladders.values()]
        if len({trial.ranking_key for trial in usual}) > 1:
            raise InputError("candidates must share the kind of model, the data, its split and the metric")
        metric = shared_metric(usual)
        found.append([Arm(name, list(ladders.values()), metric) for name, ladders in candidates.items()])
    return found


def _joined(*parts: Mapping[str, Any]) -> dict[str, Any]:
    counts = collections.Counter(key for part in parts for key in part)
    if twice := [key for key, count in counts.items() if count > 1]:
        raise InputError(
            f"{twice[0]} is set twice: give it in only one of a candidate, task.tune, task.across and task.conditions"
        )
    return {key: value for part in parts for key, value in part.items()}


def _place(name: str, condition: Condition, tuned: Mapping[str, Any]) -> str:
    """Where in a comparison a config was refused."""
    place = f"in the candidate {name}"
    if tuned:
        place += f", with {describe(_texts(tuned))}"
    if condition.labels:
        place += f", under {condition.name}"
    if len(condition.labels.keys() - {CONDITION}) > 1:
        place += ". task.across tries every combination of its values; task.conditions names whole conditions"
    return place


def _texts(values: Mapping[str, Any]) -> dict[str, str]:
    return {key: as_text(value) for key, value in values.items()}


def _has_same_rates(one: Trial, other: Trial) -> bool:
    with contextlib.suppress(Exception, SystemExit):  # a user's schedule that raises fails its own trials
        return np.array_equal(one.rates(), other.rates())
    return False
