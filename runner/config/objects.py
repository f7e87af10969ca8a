"""From the keywords of a Python call to overrides."""

import dataclasses
import itertools
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from runner import masking
from runner.backends.base import Backend
from runner.config.names import LISTS_OF_NAMES, NAMES
from runner.data import Frame
from runner.data.base import Source
from runner.definitions import path_of
from runner.models.base import Model
from runner.optimizers import Optimizer
from runner.overrides import USERS_KEYS, as_text, flatten, literal
from runner.schedules import Momentum, Schedule
from runner.settings import InputError, Settings, as_plain
from runner.study.holding import Holding
from runner.study.study import shown_path
from runner.training.command import Command
from runner.training.executors import Executor
from runner.training.trial import PARTS

KEYS = (*PARTS, "executor", "tracking", "experiment", "seed", "metric", "hydra")  # any other is a key of the task
CLASS_RATE = 0.003  # for an optimizer class that names none. A comparison's search only starts there
_GROUPS: dict[type, str] = {
    Schedule: "schedule",
    Optimizer: "optimizer",
    Momentum: "momentum",
    Model: "model",
    Command: "model",
    Source: "data",
    Frame: "data",
    Backend: "backend",
    Executor: "executor",
}


class Objects:
    """Makes each object, or class, a choice of its group for the length of one call: `schedule=Sawtooth`."""

    def __init__(self) -> None:
        self._chosen: dict[tuple[str, str], Any] = {}

    @property
    def groups(self) -> list[str]:
        return [group for group, _ in self._chosen]

    def named(self, value: Any, key: str = "") -> Any:
        """The `value` of `key` as plain data, with a choice's name in place of each object."""
        if isinstance(value, Mapping):
            return {str(inner): self.named(item, inner) for inner, item in value.items()}
        if isinstance(value, list | tuple):
            return [self.named(item, key) for item in value]
        if (group := _group(value) or (key if key == "model" and callable(value) else None)) is None:
            return as_plain(value)
        stem = getattr(value, "__name__", type(value).__name__).strip("<>")
        names = itertools.chain([stem], (f"{stem}_{number}" for number in itertools.count(2)))
        return next(name for name in names if self._chosen.setdefault((group, name), value) is value)

    def overrides(self, key: str, value: Any, *, is_sweep: bool) -> Iterator[str]:
        if _group(value) not in (None, key):
            raise InputError(f"{key}= cannot be {value!r}, which belongs in {_group(value)}=")
        plain = self.named(value, key)
        if isinstance(plain, dict):
            if key == "model" and plain.get("scores"):  # its keys are no paths
                yield f"model.scores={as_text(literal(plain.pop('scores')))}"
            for path, item in flatten(plain).items():  # the keys of an inner mapping are the user's to choose
                prefix = "++" if "." in path else ""
                is_name = f"{key}.{path}" in (*NAMES, *LISTS_OF_NAMES)
                yield f"{prefix}{key}.{path}={as_text(literal(item) if is_name else item)}"
        elif not isinstance(plain, list):
            if plain is not None or key == "metric":
                yield f"{key}={as_text(plain)}"
        elif is_sweep and plain:
            yield f"{key}={','.join(map(as_text, plain))}"
        else:
            raise InputError(f"{key}= takes one value, or in runner.sweep a list of one or more; got {value!r}")

    def choices(self, holding: Holding, *, tunes_rate: bool) -> dict[str, list[str]]:
        """What each choice stands for, in overrides. Frames are copied into the study's folder."""
        follows = tunes_rate and "optimizer" in self.groups  # both objects must state a rate, and neither will be kept
        choices = {}
        for (group, name), value in self._chosen.items():
            if isinstance(value, Frame):
                node = literal(as_plain({"path": shown_path(_copy(value, holding)), **value.settings}))
                overrides = ["data=file", *(f"data.{key}={as_text(item)}" for key, item in node.items())]
            elif isinstance(value, Command):
                overrides = _command_overrides(value)
            elif _group(value) is None:
                overrides = ["model=function", f"model.fn={as_text(path_of(value))}"]
            else:
                node = _class_node(value) if isinstance(value, type) else masking.hide(as_plain(value))
                if group == "data":
                    node = literal(node)
                if group == "optimizer":
                    node.setdefault("lr", CLASS_RATE)
                if group == "schedule":
                    _tie_to_peak(node)
                    node |= {"max_lr": "${optimizer.lr}"} if follows or isinstance(value, type) else {}
                overrides = [f"~{group}", *(f"++{group}.{key}={as_text(item)}" for key, item in node.items())]
            choices[f"{group}={as_text(name)}"] = overrides
        return choices


def translated(overrides: Sequence[str], keywords: Mapping[str, Any]) -> tuple[list[str], Objects, dict[str, Any]]:
    """All the overrides, the objects that they choose, and the keys of the task."""
    arguments, objects, task = list(overrides), Objects(), dict[str, Any]()
    is_sweep = not {"-m", "--multirun"}.isdisjoint(arguments)
    for key, value in keywords.items():
        if key in KEYS or (key == "task" and isinstance(value, str)):
            arguments += objects.overrides(key, value, is_sweep=is_sweep)
        elif key == "task":
            task |= as_plain(value) if isinstance(value, Settings) else objects.named(value)
        else:
            task[key] = objects.named(value)
    return arguments, objects, task


def _command_overrides(command: Command) -> list[str]:
    node = literal(masking.hide(as_plain(command)))
    usual = _class_node(Command)
    given = {key: value for key, value in node.items() if key != "settings" and value != usual[key]}
    own = [f"++{key}={as_text(value)}" for key, value in flatten(node["settings"], USERS_KEYS).items()]
    return ["model=command", "data=none", *(f"model.{key}={as_text(value)}" for key, value in given.items()), *own]


def _copy(frame: Frame, holding: Holding) -> Path:
    if not frame.is_saved(holding.root):
        holding.expect([holding.root / frame.file_name])
    return frame.save(holding.root)


def _group(value: object) -> str | None:
    kind = value if isinstance(value, type) else type(value)
    return next((group for base, group in _GROUPS.items() if issubclass(kind, base)), None)


def _class_node(kind: type) -> dict[str, Any]:
    given = [field for field in dataclasses.fields(kind) if field.default is not dataclasses.MISSING]
    return {"_target_": path_of(kind)} | {field.name: as_plain(field.default) for field in given}


def _tie_to_peak(schedule: dict[str, Any]) -> None:
    """A part of a sequence that has the whole's peak keeps it when the rate changes."""
    for part in schedule.get("parts", ()):
        if part["max_lr"] == schedule["max_lr"]:
            _tie_to_peak(part)
            part["max_lr"] = "${schedule.max_lr}"
