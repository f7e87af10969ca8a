"""The settings of a model that is a user's command, and the placeholders in its arguments."""

import json
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar

from runner.logs.patterns import has_one_slot, is_pattern
from runner.logs.places import KEPT_VALUES
from runner.overrides import PEAK_KEYS, USERS_KEYS, key_of
from runner.records.points import is_name
from runner.settings import InputError, SettingError
from runner.training import source
from runner.training.program import Program

# Of a schedule that is only named, and so never worked out for the script.
NOMINAL_STEPS, NOMINAL_EPOCH = 1000, 1000
FEWEST_EPOCHS = 5  # of a script that is to be shortened
GROUPS = ("optimizer", "schedule", "momentum", "train")  # whose settings a placeholder may name, as {train.batch_size}
PATHS = ("rates", "out")
KEYS = {  # that the built-in placeholders stand for
    "lr": "optimizer.lr",
    "seed": "seed",
    "steps": "train.steps",
    "epochs": "train.epochs",
    "schedule": "schedule",
    "optimizer": "optimizer",
}
_SCRIPTS_KEYS = (USERS_KEYS, "optimizer.", "schedule.", "train.")

# Other braces, as in JSON or in a shell's ${NAME}, are the script's own. {{name}} gives it {name}.
_PLACEHOLDER = re.compile(
    r"\{(?P<escaped>\{[^\W\d][\w.-]*(?:=[^{}]*)?\})\}|(?<!\$)\{(?P<name>[^\W\d][\w.-]*)(?:=(?P<today>[^{}]*))?\}"
)


@dataclass(frozen=True)
class Command(Program):
    """A training script as the model. docs/own-script.md is its manual.

    >>> Command(["train", "--lr={lr=3e-4}", "--wd={wd}"]).fill({"lr": 0.5, "wd": None})
    ['train', '--lr=0.5', None]
    """

    command: tuple[str, ...] = ()
    scores: Mapping[str, str] | None = field(default=None, kw_only=True)  # our names, with the script's
    logs: str | None = field(default=None, kw_only=True)

    kind: ClassVar[str] = "command"
    is_imported: ClassVar[bool] = False
    remedies: ClassVar[Mapping[str, str]] = {
        "rate": "Check that the script uses what it gets for {lr} or {rates}, and starts from no earlier checkpoint",
        "schedule": "Check that the script uses what it gets for {schedule} or {rates}, and knows both names",
        "optimizer": "Check that the script uses what it gets for {optimizer}, and knows both names",
        "state": "It may go on from an earlier trial's checkpoint. Give it {out} for its files, which starts empty",
        "other": "Check that the script uses the arguments that set them apart",
    }

    def __post_init__(self) -> None:
        if isinstance(self.command, list | tuple):
            object.__setattr__(self, "command", tuple(map(_as_argument, self.command)))
        if isinstance(self.logs, os.PathLike):
            object.__setattr__(self, "logs", os.fspath(self.logs))
        super().__post_init__()

    def check(self) -> None:
        if not self.command:
            raise SettingError("command", [], "a program and its arguments, as in -- python train.py --lr {lr}")
        for ours, theirs in (self.scores or {}).items():
            if not (is_name(ours) and "/" in ours and isinstance(theirs, str) and theirs):
                raise SettingError("scores", self.scores, "our names with the script's, as in {val/loss:eval_loss}")
            if is_pattern(theirs) and not has_one_slot(theirs):
                raise SettingError("scores", self.scores, "a name, or a pattern with one {} and * for other numbers")
        if isinstance(self.summary, int) and self.summary > KEPT_VALUES:
            raise SettingError("summary", self.summary, f"last, best, or a number up to {KEPT_VALUES:,}")
        if taken := [name for name in (*KEYS, *PATHS) if name in self.settings and name != "epochs"]:
            raise SettingError(
                "settings", dict(self.settings), f"without {taken[0]}, since runner fills {{{taken[0]}}}"
            )

    @cached_property
    def placeholders(self) -> set[str]:
        return placeholders_in(*self.command)

    @cached_property
    def today(self) -> dict[str, Any]:
        """The values in its `{NAME=VALUE}`s, by config key.

        >>> Command(["train", "{lr=3e-4}", "--batch={batch=32}", "{flag=}", "{seed}"]).today
        {'optimizer.lr': 0.0003, 'model.settings.batch': 32, 'model.settings.flag': ''}
        """
        found: dict[str, Any] = {}
        for match in (each for text in self.command for each in _PLACEHOLDER.finditer(text)):
            if match["today"] is None:
                continue
            name, value = match["name"], _as_value(match["today"])
            if name in PATHS:
                raise InputError(f"{match[0]} can have no value, since runner chooses that path: write {{{name}}}")
            if found.setdefault(self.key_for(name), value) != value:
                raise InputError(f"{{{name}}} has two values in the command: give one, and {{{name}}} elsewhere")
        return found

    def key_for(self, name: str) -> str:
        """The config key that the placeholder `name` stands for."""
        if "." in name and name.partition(".")[0] in GROUPS:
            return name
        return KEYS[name] if name in KEYS and name not in self.settings else USERS_KEYS + name

    @property
    def takes_epochs(self) -> bool:
        """Whether its length is `train.epochs`."""
        return not self.takes_steps and self.receives("train.epochs") and "epochs" not in self.settings

    @property
    def takes_steps(self) -> bool:
        return self.receives("train.steps")

    @property
    def default_steps(self) -> int | None:
        return None if self.takes_steps or self.takes_epochs else NOMINAL_STEPS

    @property
    def default_epoch(self) -> int:
        return NOMINAL_EPOCH if self.takes_epochs else 0

    @property
    def default_metric(self) -> str:
        named = [name for name in self.scores or {} if name.startswith("val/")]
        return named[0] if named and "val/loss" not in named else "val/loss"

    def shortens(self, epochs: int | None) -> bool:
        """With {rates} alone, a script may well have a length of its own."""
        return "steps" in self.placeholders or (self.takes_epochs and (epochs or 0) >= FEWEST_EPOCHS)

    def fill(self, values: Mapping[str, Any]) -> list[str | None]:
        """Each argument. None for one that is left out, since a placeholder in it is empty or null."""
        return [filled(text, values) for text in self.command]

    def receives(self, key: str) -> bool:
        """Whether the config's `key` reaches the script."""
        return key in self.placeholders or not self.placeholders.isdisjoint(carriers(key))

    def digest(self) -> str:
        return source.of_command(self.command)

    def own_name(self, name: str) -> str:
        """A pattern may hold the labels of other numbers, so it says nothing."""
        theirs = (self.scores or {}).get(f"val/{name}", "")
        return "" if is_pattern(theirs) else theirs

    def unreached(self, overrides: Sequence[str]) -> list[str]:
        """The settings among these of which the script would never learn."""
        interpolated = " ".join(text for text in overrides if "${" in text)
        keys = (key for key in map(key_of, overrides) if key.startswith(_SCRIPTS_KEYS) and "_target_" not in key)
        return [key for key in keys if not self.receives(key) and f"${{{key}}}" not in interpolated]


def filled(text: str, values: Mapping[str, Any]) -> str | None:
    if any(values[name] in (None, "") for name in placeholders_in(text)):
        return None
    return _PLACEHOLDER.sub(lambda match: _filled(match, values), text)


def placeholders_in(*texts: str) -> set[str]:
    return {match["name"] for text in texts for match in _PLACEHOLDER.finditer(text) if match["name"]}


def carriers(key: str) -> list[str]:
    """The placeholders through which the config's `key` can reach a script."""
    if key.startswith(USERS_KEYS):
        return [key.removeprefix(USERS_KEYS)]
    if key in PEAK_KEYS:
        return ["lr", "rates"]
    if key == "train.steps":
        return ["steps", "rates"]
    if key == "train.epochs":
        return ["epochs"]
    if key == "momentum":
        return ["rates"]
    if key == "optimizer.momentum" or key.partition(".")[0] in ("schedule", "momentum"):
        return [key, "rates"]
    return [key]


def wanted_for(key: str) -> str:
    return " or ".join(f"{{{name}}}" for name in carriers(key))


def _filled(match: re.Match[str], values: Mapping[str, Any]) -> str:
    """Today's value stays as it was typed."""
    if match["escaped"]:
        return match["escaped"]
    value, typed = values[match["name"]], match["today"]
    if typed in ("True", "False") and isinstance(value, bool):
        return str(value)
    return typed if typed and _as_value(typed) == value else _as_argument(value)


def _as_value(text: str) -> Any:
    if re.fullmatch(r"[-+]?\d+", text):
        return int(text)
    if re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,2})?", text):
        return float(text)
    return {"true": True, "false": False, "null": None}.get(text.lower(), text)


def _as_argument(value: object) -> str:
    if isinstance(value, str | os.PathLike):
        return str(value)
    return json.dumps(value, default=str)
