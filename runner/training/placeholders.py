"""What a command's placeholders stand for in a trial, and whether they carry all that sets the trials apart."""

import collections
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from runner.overrides import USERS_KEYS, flatten
from runner.records.folder import RATES, Folder
from runner.settings import InputError, suggest
from runner.training.command import BUILT_IN, Command, wanted_for
from runner.training.trial import SHORTENED, Trial

_GROUPS = ("optimizer", "schedule", "momentum", "train")  # whose settings a placeholder may name, as {train.batch_size}


def command_of(trial: Trial) -> Command:
    assert isinstance(trial.program, Command)
    return trial.program


def arguments(trial: Trial, folder: Path) -> list[str]:
    """Raises `InputError` for a placeholder that stands for nothing."""
    command = command_of(trial)
    values = flatten({group: trial.config[group] for group in _GROUPS})
    if SHORTENED in trial.config and values.get("schedule.warmup_steps"):  # it keeps its share of a short run
        share = trial.horizon.total_steps / trial.config[SHORTENED]["full_steps"]
        values["schedule.warmup_steps"] = round(values["schedule.warmup_steps"] * share)
    values |= {**command.settings, **flatten(command.settings)}
    values |= {
        "lr": trial.optimizer.lr,
        "seed": trial.seed,
        "steps": trial.horizon.total_steps,
        "schedule": _choice(trial, "schedule"),
        "optimizer": _choice(trial, "optimizer"),
        "rates": folder / RATES,
        "out": Folder(folder).out,
    }
    if unknown := sorted(command.placeholders - values.keys()):
        name = unknown[0]
        raise InputError(
            f"{{{name}}} in the command has no value. Set model.settings.{name}, or write {{{{{name}}}}} to pass it on "
            f"as it is. {suggest(name, [*BUILT_IN, *command.settings])}"
        )
    return command.fill(values)


def require_carried(trials: Sequence[Trial]) -> None:
    """Refuse trials that differ in something which their script would never learn of."""
    by_command = collections.defaultdict[tuple[str, ...], list[Trial]](list)
    for trial in trials:
        by_command[command_of(trial).command].append(trial)
    for own in by_command.values():
        command = command_of(own[0])
        for key in _varied(own):
            if not (command.receives(key) or _is_copied(key, own)):
                raise InputError(
                    f"the trials differ in {key}, but the command has no {wanted_for(key)}, so the script would never "
                    "learn of that. Add it to the command's arguments"
                )


def _choice(trial: Trial, group: str) -> str:
    return trial.choices.get(group) or str(trial.config[group]["_target_"]).rpartition(".")[2]


def _varied(trials: Sequence[Trial]) -> Iterator[str]:
    for group in ("optimizer", "schedule", "momentum"):
        if len({_choice(trial, group) for trial in trials}) > 1:
            yield group
    for group in _GROUPS:  # each choice has defaults of its own, so settings are compared only within one
        by_choice = collections.defaultdict[str, list[dict[str, Any]]](list)
        for trial in trials:
            by_choice[trial.choices.get(group, "")].append(flatten(trial.config[group], f"{group}."))
        for nodes in by_choice.values():
            yield from _differing(nodes)
    yield from _differing([flatten(command_of(trial).settings, USERS_KEYS) for trial in trials])
    if "candidate" in trials[0].tags or len({trial.seed for trial in trials}) > 1:
        yield "seed"


def _differing(nodes: Sequence[dict[str, Any]]) -> list[str]:
    keys = sorted(set().union(*nodes))
    return [key for key in keys if any(node.get(key) != nodes[0].get(key) for node in nodes)]


def _is_copied(key: str, trials: Sequence[Trial]) -> bool:
    """Whether the script gets a setting that follows this one, as model.settings.wd=${optimizer.weight_decay} does."""
    configs = [flatten(trial.config) for trial in trials]
    for name in command_of(trials[0]).placeholders:
        if all(key in config and config[key] == config.get(USERS_KEYS + name) for config in configs):
            return True
    return False
