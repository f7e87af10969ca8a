"""Sets numbers in a config that is already resolved.

OmegaConf takes longer to resolve a config than many trials take to train, and most jobs differ only in a rate or a
seed. So a config is resolved once without such numbers, and each job's are then written into a copy. That is done only
where it must give what Hydra would: when every interpolation just repeats another value, or is a model's default.
"""

import contextlib
import re
from collections.abc import Mapping, Sequence
from typing import Any, Self

from omegaconf import DictConfig, OmegaConf

from runner.config.arguments import parse
from runner.overrides import key_of, leaves, replaced
from runner.settings import InputError
from runner.training.trial import Trial

_SETTABLE = re.compile(r"(seed|(optimizer|schedule|momentum|train)\.\w+)=[-+.\d][-+.\de]*")  # no default reads these
_FOLLOWERS = ("optimizer.", "schedule.", "momentum.", "train.")  # where a change leaves a trial's facts as they are
_ALIAS = re.compile(r"\$\{(\w[\w.]*)\}")
_MODEL_DEFAULT = re.compile(r"\$\{model_default:[\w.]+\}")


def settable_numbers(overrides: Sequence[str]) -> dict[str, Any]:
    """The overrides that set a number which no later one touches, each with that number."""
    found = {}
    for place, text in enumerate(overrides):
        if _SETTABLE.fullmatch(text) and not any(_touches(other, text) for other in overrides[place + 1 :]):
            value = parse(text).value()
            if isinstance(value, int | float) and key_of(text) != "schedule.max_lr":
                found[text] = value
    return found


def _touches(later: str, earlier: str) -> bool:
    """Whether it sets the same key, or deletes or merges into its group. To choose the group's file does neither."""
    if key_of(later) == key_of(earlier):
        return True
    is_choice = not later.startswith("~") and "={" not in later
    return not is_choice and earlier.startswith(f"{key_of(later)}.")


class Resolved:
    """A trial, and which of its values repeat which."""

    def __init__(self, trial: Trial, values: Mapping[str, Any], aliases: Mapping[str, str]) -> None:
        self.trial = trial
        self._values = values  # by dotted key
        self._aliases = aliases
        with contextlib.suppress(InputError):  # each job is checked, with its own numbers
            trial.build_parts()  # the jobs share those that they do not change

    @classmethod
    def of(cls, trial: Trial, config: DictConfig) -> Self | None:
        """None, if the config computes a value in a way that only OmegaConf can follow."""
        own = OmegaConf.masked_copy(config, [str(key) for key in config if key != "hydra"])
        values = dict(leaves(trial.config))
        aliases = {}
        for key, text in leaves(OmegaConf.to_container(own)):
            if not isinstance(text, str) or "${" not in text or _MODEL_DEFAULT.fullmatch(text):
                continue
            match = _ALIAS.fullmatch(text)
            if match is None or match[1] not in values or not key.startswith(_FOLLOWERS):
                return None
            aliases[key] = match[1]
        if aliases.get("schedule.max_lr", "optimizer.lr") != "optimizer.lr":
            return None  # it then sets optimizer.lr, in `make_trial`
        return cls(trial, values, aliases)

    def with_numbers(self, numbers: Mapping[str, Any]) -> dict[str, Any] | None:
        """The config with these values at these keys. None, if it lacks a key, or has a peak rate of its own."""
        if not numbers.keys() <= self._values.keys():
            return None
        has_peak = self._values.get("schedule.max_lr") is not None
        if "optimizer.lr" in numbers and has_peak and self._aliases.get("schedule.max_lr") != "optimizer.lr":
            return None
        config = self.trial.config
        for key in [*numbers, *self._aliases]:
            source = key
            while source not in numbers and source in self._aliases:
                source = self._aliases[source]
            if source in numbers:
                config = replaced(config, key, numbers[source])
        return config
