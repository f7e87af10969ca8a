"""Adds replicates, budget or candidates to a comparison's plan. Running its task again then trains only what is new."""

import functools
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from runner.analysis.ranking import shared_metric
from runner.comparison.budget import Budget, as_time
from runner.comparison.planning import by_condition
from runner.config.arguments import parse, tidy
from runner.config.compose import Composer
from runner.config.environment import borrowed
from runner.config.errors import as_input_error
from runner.config.loader import Loader
from runner.config.session import Session
from runner.findings.stored import Findings
from runner.methods.budget import LEAST_TUNING
from runner.overrides import key_of, with_values
from runner.settings import InputError, SettingError, as_plain, build
from runner.study.active import ActiveStudy
from runner.tasks import Compare
from runner.tasks.base import task_of
from runner.tasks.compare import DEFAULT_SCHEDULES
from runner.tasks.comparing import Comparing
from runner.training.trial import Trial

KEYS = ("task.seeds", "task.budget", "task.schedules", "task.optimizers", "task.candidates")


def extend(study: ActiveStudy, overrides: Sequence[str]) -> None:
    """With no overrides, the replicates double, or else the budget."""
    plan, before = study.plan, task_of(study)
    if not isinstance(before, Comparing):
        raise InputError(f"{study.root} cannot be extended: that needs a comparison")
    with as_input_error():
        typed = {key_of(text): parse(text) for text in tidy(overrides)}
    keys = [key for key in KEYS if hasattr(before, key.removeprefix("task."))]
    for key, override in typed.items():
        if key not in keys or override.is_sweep_override():
            raise InputError(f"{override.input_line} cannot extend a comparison: give {', '.join(keys)}, or start anew")
    changes = {key.removeprefix("task."): override.value() for key, override in typed.items()}
    if isinstance(before, Compare):
        changes = _merged(before, changes)
    if typed and build("task", plan.shared["task"] | changes, Comparing) == before:
        return  # the same extension again, which is only to finish it
    changes = _with_replicates(study, changes) if before.budget is None else _with_budget(before.budget, changes)
    after = build("task", plan.shared["task"] | changes, Comparing)
    if isinstance(before, Compare) and isinstance(after, Compare):
        study.add(_new_candidates(study, before, after))
    plan.shared["task"] |= changes
    plan.arguments = with_values(plan.arguments, {f"task.{key}": value for key, value in changes.items()})


def _new_candidates(study: ActiveStudy, before: Compare, after: Compare) -> list[Trial]:
    if any(after.named[name] != values for name, values in before.named.items() if name in after.named):
        raise InputError("a candidate cannot be changed: add it under a new name")
    if lost := before.named.keys() - after.named.keys():
        raise InputError(f"that would rename {', '.join(sorted(lost))}: add the new ones in task.candidates instead")
    names, planned = [name for name in after.named if name not in before.named], study.plan.trials
    found = Findings.load(study.root)
    if names and found and found.spending:
        least = math.ceil(found.spending.spent) + (1 + LEAST_TUNING) * len(names) * len(found.conditions)
        if least > Budget.of(after.budget).trainings:
            raise InputError(f"the budget has no room for {', '.join(names)}: add task.budget={least} or more")
    session = functools.cache(lambda: _session(study))  # more replicates need no config files
    new = after.plan_for(names, lambda values: session().compose(values))
    if _metrics([*planned, *new]) != _metrics(planned):
        raise InputError(f"the new candidates have no {_metrics(planned)[0]}, by which the others were tuned")
    return new


def _with_replicates(study: ActiveStudy, changes: dict[str, Any]) -> dict[str, Any]:
    if "budget" in changes:
        raise InputError(f"{study.root} began without task.budget, so it cannot take one: give task.seeds")
    if (found := Findings.load(study.root)) is None:
        raise study.unfinished()
    reached = max(len(each.scores) for condition in found.conditions for each in condition.candidates)
    seeds = build("task", study.plan.shared["task"] | changes, Compare).seeds
    if changes and (seeds or reached) < reached:
        raise SettingError("task.seeds", seeds, f"at least the {reached} replicates that there are")
    return changes or {"seeds": 2 * reached}


def _with_budget(earlier: float | str, changes: dict[str, Any]) -> dict[str, Any]:
    """A budget is the total, of all commands together, and keeps its unit."""
    before = Budget.of(earlier)
    if not changes:
        return {"budget": as_time(2 * before.seconds) if before.is_in_time else math.floor(2 * float(earlier))}
    given = changes.get("budget", earlier)
    try:
        after = Budget.of(given)
    except SettingError as error:
        raise error.within("task") from None
    if not after.is_limited or after.seconds < before.seconds or after.trainings < before.trainings:
        raise SettingError("task.budget", given, f"the new total, in the same unit and at least {earlier}")
    return changes


def _merged(task: Compare, typed: dict[str, Any]) -> dict[str, Any]:
    """The typed values, with the candidates that there are."""
    if typed.keys() - {"seeds", "budget"} and not (task.schedules or task.optimizers or task.candidates):
        task, typed = replace(task, schedules=DEFAULT_SCHEDULES), {"schedules": []} | typed
    for key in ("schedules", "optimizers"):
        if isinstance(typed.get(key), list):
            typed[key] = list(dict.fromkeys([*getattr(task, key), *typed[key]]))
    if isinstance(typed.get("candidates"), dict):
        typed["candidates"] = as_plain(task.candidates or {}) | typed["candidates"]
    return typed


def _metrics(trials: Sequence[Trial]) -> list[str]:
    return [shared_metric(own).val for own in by_condition(trials)]


def _session(study: ActiveStudy) -> Session:
    plan = study.plan
    with as_input_error(), borrowed():
        arguments = [text for text in plan.arguments if not key_of(text).startswith("task.")]
        loader = Loader(arguments)
        master = loader.master(without=list(map(key_of, plan.objects)))
        return Session(study, Composer(loader.hydra, master, plan.objects), loader.typed)
