"""What a command's placeholders stand for in a trial, and whether they carry all that sets the trials apart."""

import collections
import glob
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from runner.overrides import USERS_KEYS, flatten
from runner.records.folder import RATES, Folder
from runner.settings import InputError, suggest
from runner.training.command import GROUPS, KEYS, PATHS, Command, filled, placeholders_in, wanted_for
from runner.training.trial import SHORTENED, Trial


def command_of(trial: Trial) -> Command:
    """From its config alone, so a stored trial has one too."""
    return Command(**{key: value for key, value in trial.config["model"].items() if key != "_target_"})


def values_of(trial: Trial, folder: Path) -> dict[str, Any]:
    """Of each placeholder. Raises `InputError` for one that stands for nothing."""
    command, config = command_of(trial), flatten(trial.config)
    values = {key: value for key, value in config.items() if key.partition(".")[0] in GROUPS}
    if SHORTENED in trial.config and values.get("schedule.warmup_steps") and values["train.steps"]:
        share = values["train.steps"] / trial.config[SHORTENED]["full_steps"]  # which it keeps in a short run
        values["schedule.warmup_steps"] = round(values["schedule.warmup_steps"] * share)
    values |= {
        "lr": config["optimizer.lr"],
        "seed": trial.seed,
        "steps": _whole(config["train.steps"]),
        "epochs": _whole(config["train.epochs"]),
        "schedule": _choice(trial, "schedule"),
        "optimizer": _choice(trial, "optimizer"),
        "rates": folder / RATES,
        "out": Folder(folder).out,
    }
    values |= {**command.settings, **flatten(command.settings)}
    if unknown := sorted(placeholders_in(*command.command, command.logs or "") - values.keys()):
        name = unknown[0]
        raise InputError(
            f"{{{name}}} in the command has no value. Write {{{name}=VALUE}}, or {{{{{name}}}}} to pass it on as it "
            f"is. {suggest(name, [*KEYS, *PATHS, *command.settings])}"
        )
    return values


def arguments(trial: Trial, folder: Path) -> list[str]:
    return [text for text in command_of(trial).fill(values_of(trial, folder)) if text is not None]


def logs(trial: Trial, folder: Path) -> str | None:
    """`model.logs`, as a glob."""
    values = values_of(trial, folder)
    return filled(command_of(trial).logs or "", values | {"out": glob.escape(str(values["out"]))})


def pasted(trial: Trial) -> list[str | None]:
    """What a user would type for each argument, to train it without runner. None for one that is left out."""
    return command_of(trial).fill(values_of(trial, Path()))


def require_carried(trials: Sequence[Trial]) -> None:
    """Refuse trials that were given, or differ in, something which their script would never learn of."""
    by_command = collections.defaultdict[tuple[str, ...], list[Trial]](list)
    for trial in trials:
        if trial.kind == Command.kind:
            by_command[command_of(trial).command].append(trial)
    for own in by_command.values():
        command = command_of(own[0])
        for key in _varied(own):
            if not (command.receives(key) or _is_copied(key, own)):
                raise InputError(
                    f"the trials differ in {key}, but the command has no {wanted_for(key)}, so the script would never "
                    "learn of that. Add it to the command's arguments"
                )
        for key in command.unreached(own[0].overrides):
            if not _is_copied(key, own):
                raise InputError(
                    f"{key} would have no effect, since the command has no {wanted_for(key)}. Add that to the "
                    f"command's arguments, or leave {key} out"
                )


def _whole(count: float | None) -> int | None:
    """A config may have 1e3."""
    return None if count is None else int(count)


def _choice(trial: Trial, group: str) -> str:
    return trial.choices.get(group) or str(trial.config[group]["_target_"]).rpartition(".")[2]


def _varied(trials: Sequence[Trial]) -> Iterator[str]:
    for group in ("optimizer", "schedule", "momentum"):
        if len({_choice(trial, group) for trial in trials}) > 1:
            yield group
    for group in GROUPS:  # each choice has defaults of its own, so settings are compared only within one
        by_choice = collections.defaultdict[str, list[dict[str, Any]]](list)
        for trial in trials:
            by_choice[trial.choices.get(group, "")].append(flatten(trial.config[group], f"{group}."))
        for nodes in by_choice.values():
            yield from _differing(nodes)
    yield from _differing([flatten(command_of(trial).settings, USERS_KEYS) for trial in trials])
    if "candidate" not in trials[0].tags and len({trial.seed for trial in trials}) > 1:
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
