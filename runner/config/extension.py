"""Adds replicates, budget or candidates to a comparison's plan. Running its task again then trains only what is new."""

import functools
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, cast

from runner.analysis.comparison_result import ComparisonResult
from runner.config.arguments import parse, tidy
from runner.config.compose import Composer
from runner.config.environment import borrowed
from runner.config.errors import as_input_error
from runner.config.loader import Loader
from runner.config.session import Session
from runner.overrides import key_of, with_values
from runner.settings import InputError, SettingError, as_plain, build
from runner.study.active import ActiveStudy
from runner.study.study import Study
from runner.tasks import Compare, planning
from runner.tasks.base import task_of
from runner.tasks.budget.limits import Budget, as_time
from runner.tasks.compare import DEFAULT_SCHEDULES
from runner.training.trial import Trial

KEYS = ("task.seeds", "task.budget", "task.schedules", "task.optimizers", "task.candidates")


def extend(study: ActiveStudy, overrides: Sequence[str]) -> None:
    """With no overrides, the replicates double, or else the budget."""
    plan, before = study.plan, task_of(study)
    if type(before) is not Compare:
        older = " that this release made; an older one did not vary the split" if isinstance(before, Compare) else ""
        raise InputError(f"{study.root} cannot be extended: that needs a comparison{older}")
    with as_input_error():
        typed = {key_of(text): parse(text) for text in tidy(overrides)}
    for key, override in typed.items():
        if key not in KEYS or override.is_sweep_override():
            raise InputError(f"{override.input_line} cannot extend a comparison: give {', '.join(KEYS)}, or start anew")
    changes = _merged(before, {key.removeprefix("task."): override.value() for key, override in typed.items()})
    if typed and build("task", plan.shared["task"] | changes, Compare) == before:
        return  # the same extension again, which is only to finish it
    if before.budget is None:
        changes = _with_replicates(study, before, changes)
    else:
        changes = _with_budget(before.budget, changes)
    after = build("task", plan.shared["task"] | changes, Compare)
    if any(after.named[name] != values for name, values in before.named.items() if name in after.named):
        raise InputError("a candidate cannot be changed: add it under a new name")
    if lost := before.named.keys() - after.named.keys():
        raise InputError(f"that would rename {', '.join(sorted(lost))}: add the new ones in task.candidates instead")

    names, metrics = [name for name in after.named if name not in before.named], _metrics(plan.trials)
    session = functools.cache(lambda: _session(study))  # more replicates need no config files
    new = after.plan_for(names, lambda values: session().compose(values))
    if _metrics([*plan.trials, *new]) != metrics:
        raise InputError(f"the new candidates have no {metrics[0]}, by which the others were tuned")
    study.add(new)
    plan.stages.append({"seeds": before.seeds, "candidates": list(before.named)})
    plan.shared["task"] |= changes
    plan.arguments = with_values(plan.arguments, {f"task.{key}": value for key, value in changes.items()})
    study.is_plan_saved = False


def _with_replicates(study: Study, before: Compare, changes: dict[str, Any]) -> dict[str, Any]:
    if "budget" in changes:
        raise InputError(f"{study.root} began without task.budget, so it cannot take one: give task.seeds")
    result = cast(ComparisonResult, before.run(Study(study.root, study.plan)))
    reached = max(len(each.leader.runs) for each in result.comparisons)
    seeds = build("task", study.plan.shared["task"] | changes, Compare).seeds
    if changes and (seeds or reached) < reached:
        raise SettingError("task.seeds", seeds, f"at least the {reached} replicates that there are")
    return changes or {"seeds": 2 * reached}


def _with_budget(earlier: float | str, changes: dict[str, Any]) -> dict[str, Any]:
    """A budget is the total, of all commands together, and keeps its unit."""
    before = Budget.of(earlier)
    if not changes:
        return {"budget": as_time(2 * before.seconds) if before.seconds else math.floor(2 * float(earlier))}
    given = changes.get("budget", earlier)
    try:
        after = Budget.of(given)
    except SettingError as error:
        raise error.within("task") from None
    if (after.seconds or 0) < (before.seconds or 0) or (after.trainings or 0) < (before.trainings or 0):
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
    return [arms[0].metric.val for arms in planning.arms(trials)]


def _session(study: ActiveStudy) -> Session:
    plan = study.plan
    with as_input_error(), borrowed():
        arguments = [text for text in plan.arguments if not key_of(text).startswith("task.")]
        loader = Loader(arguments)
        master = loader.master(without=list(map(key_of, plan.objects)))
        return Session(study, Composer(loader.hydra, master, plan.objects), loader.typed)
