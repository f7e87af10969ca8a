"""The settings of a model that is a user's command, and the placeholders in its arguments."""

import json
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar

from runner.logs.scores import is_higher_better
from runner.metrics import Metric
from runner.overrides import PEAK_KEYS, USERS_KEYS, key_of
from runner.settings import SettingError
from runner.training import source
from runner.training.curves import is_name
from runner.training.program import Program

NOMINAL_STEPS = 1000  # of a schedule that is only named, and so never worked out for the script
BUILT_IN = ("lr", "seed", "steps", "schedule", "optimizer", "rates", "out")

# Other braces, as in JSON or in a shell's ${NAME}, are the script's own. {{name}} gives it {name}.
_PLACEHOLDER = re.compile(r"\{(?P<escaped>\{[^\W\d][\w.-]*\})\}|(?<!\$)\{(?P<name>[^\W\d][\w.-]*)\}")


@dataclass(frozen=True)
class Command(Program):
    """A training script as the model. docs/own-script.md is its manual.

    >>> Command(["python", "train.py", "--lr={lr}"], scores={"val/loss": "eval_loss"}).fill({"lr": 0.5})
    ['python', 'train.py', '--lr=0.5']
    """

    command: tuple[str, ...] = ()
    scores: Mapping[str, str] | None = field(default=None, kw_only=True)  # our names, with the script's

    kind: ClassVar[str] = "command"

    def __post_init__(self) -> None:
        if isinstance(self.command, list | tuple):
            object.__setattr__(self, "command", tuple(map(_as_argument, self.command)))
        super().__post_init__()

    def check(self) -> None:
        if not self.command:
            raise SettingError("command", [], "a program and its arguments, as in -- python train.py --lr {lr}")
        for ours, theirs in (self.scores or {}).items():
            if not (is_name(ours) and "/" in ours and isinstance(theirs, str) and theirs):
                raise SettingError("scores", self.scores, "our names with the script's, as in {val/loss:eval_loss}")
        if taken := [name for name in BUILT_IN if name in self.settings]:
            raise SettingError(
                "settings", dict(self.settings), f"without {taken[0]}, since runner fills {{{taken[0]}}}"
            )

    @cached_property
    def placeholders(self) -> set[str]:
        return {match["name"] for text in self.command for match in _PLACEHOLDER.finditer(text) if match["name"]}

    @property
    def takes_steps(self) -> bool:
        return self.receives("train.steps")

    @property
    def default_steps(self) -> int | None:
        return None if self.takes_steps else NOMINAL_STEPS

    @property
    def default_metric(self) -> str:
        named = [name for name in self.scores or {} if name.startswith("val/")]
        return named[0] if named and "val/loss" not in named else "val/loss"

    def fill(self, values: Mapping[str, Any]) -> list[str]:
        def replacement(match: re.Match[str]) -> str:
            return match["escaped"] or _as_argument(values[match["name"]])

        return [_PLACEHOLDER.sub(replacement, text) for text in self.command]

    def receives(self, key: str) -> bool:
        """Whether the config's `key` reaches the script."""
        return key in self.placeholders or not self.placeholders.isdisjoint(carriers(key))

    def digest(self) -> str:
        return source.of_command(self.command)

    def warnings(self, metric: Metric, overrides: Sequence[str]) -> list[str]:
        found = super().warnings(metric, overrides)
        theirs = (self.scores or {}).get(metric.val, "")
        if not found and is_higher_better(theirs) not in (None, metric.maximize):
            found.append(f"{theirs} is read as {metric.val}, of which {metric.direction}. Give it a name that fits")
        interpolated = " ".join(text for text in overrides if "${" in text)
        for key in dict.fromkeys(map(key_of, overrides)):
            is_setting = key.startswith((USERS_KEYS, "optimizer.", "schedule.", "train.")) and "_target_" not in key
            if is_setting and not self.receives(key) and f"${{{key}}}" not in interpolated:
                found.append(f"{key} has no effect, since the command has no {wanted_for(key)}")
        return found


def carriers(key: str) -> list[str]:
    """The placeholders through which the config's `key` can reach a script."""
    if key.startswith(USERS_KEYS):
        return [key.removeprefix(USERS_KEYS)]
    if key in PEAK_KEYS:
        return ["lr", "rates"]
    if key == "train.steps":
        return ["steps", "rates"]
    if key == "momentum":
        return ["rates"]
    if key == "optimizer.momentum" or key.partition(".")[0] in ("schedule", "momentum"):
        return [key, "rates"]
    return [key]


def wanted_for(key: str) -> str:
    return " or ".join(f"{{{name}}}" for name in carriers(key))


def _as_argument(value: object) -> str:
    if isinstance(value, str | os.PathLike):
        return str(value)
    return json.dumps(value, default=str)
