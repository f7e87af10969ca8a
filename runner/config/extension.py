"""Adds replicates or candidates to a comparison's plan. Running its task again then trains only what is new."""

import functools
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from runner.config.arguments import parse, tidy
from runner.config.compose import Composer
from runner.config.environment import borrowed
from runner.config.errors import as_input_error
from runner.config.loader import Loader
from runner.config.session import Session
from runner.data import File
from runner.overrides import key_of, with_values
from runner.settings import InputError, SettingError, as_plain, build
from runner.study.active import ActiveStudy
from runner.study.study import Study
from runner.tasks import Compare, planning
from runner.tasks.base import task_of
from runner.tasks.compare import DEFAULT_SCHEDULES
from runner.training.trial import Trial

KEYS = ("task.seeds", "task.schedules", "task.optimizers", "task.candidates")


def extend(study: ActiveStudy, overrides: Sequence[str]) -> None:
    """With no overrides, the replicates double."""
    plan, before = study.plan, task_of(study)
    if type(before) is not Compare:
        older = " that this release made; an older one did not vary the split" * isinstance(before, Compare)
        raise InputError(f"{study.root} cannot be extended: that needs a comparison{older}")
    with as_input_error():
        typed = {key_of(text): parse(text) for text in tidy(overrides)}
    for key, override in typed.items():
        if key not in KEYS or override.is_sweep_override():
            raise InputError(f"{override.input_line} cannot extend a comparison: give {', '.join(KEYS)}, or start anew")
    changes = _merged(before, {key.removeprefix("task."): override.value() for key, override in typed.items()})
    if typed and build("task", plan.shared["task"] | changes, Compare) == before:
        return  # the same extension again, which is only to finish it
    reached = max(len(each.leader.runs) for each in before.run(Study(study.root, plan)).comparisons)
    changes = changes if typed else {"seeds": 2 * reached}
    after = build("task", plan.shared["task"] | changes, Compare)
    if (after.seeds or reached) < reached:
        raise SettingError("task.seeds", after.seeds, f"at least the {reached} replicates that there are")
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


def _merged(task: Compare, typed: dict[str, Any]) -> dict[str, Any]:
    """The typed values, with the candidates that there are."""
    if typed.keys() - {"seeds"} and not (task.schedules or task.optimizers or task.candidates):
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
        rules = plan.trials[0].config["data"].get("rules", File.rules)
        if rules != File.rules:  # new candidates must read the table as the others did
            arguments = with_values(arguments, {"++data.rules": rules})
        loader = Loader(arguments)
        master = loader.master(without=list(map(key_of, plan.objects)))
        return Session(study, Composer(loader.hydra, master, plan.objects), loader.typed)
