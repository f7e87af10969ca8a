"""From overrides to trials. Hydra composes once for each kind of job, and plain values are then set in place."""

import functools
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

from hydra.core.config_loader import ConfigLoader
from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig, OmegaConf, open_dict

from runner.config.arguments import parse
from runner.config.environment import borrowed
from runner.config.errors import as_input_error
from runner.config.numbers import Resolved, settable_numbers
from runner.config.secret import conceal_store
from runner.config.user_files import refuse_shadowed
from runner.overrides import PEAK_KEYS, builds_node, key_of, with_values
from runner.settings import InputError, as_plain, suggest
from runner.training.command import Command
from runner.training.trial import SHARED, Trial


def resolved(config: DictConfig, keys: Collection[str] | None = None) -> dict[str, Any]:
    """The config's own nodes, or those under `keys`, as plain data with no password in it."""
    conceal_store(config)
    own = [str(key) for key in config if key != "hydra"]
    content = {key: config.get(key) for key in (own if keys is None else keys)}
    for key, node in content.items():
        if OmegaConf.is_config(node):
            content[key] = as_plain(OmegaConf.to_container(node, resolve=True, throw_on_missing=True))
    return content


def _settings(overrides: Sequence[str], fixed: Collection[str] = ()) -> dict[str, str]:
    """What was typed for a trial, without the keys in `fixed` unless there is nothing else."""
    typed = {
        key_of(text): text.partition("=")[2] or "deleted" for text in overrides if not builds_node(text, overrides)
    }
    typed = {key: value for key, value in typed.items() if key.split(".")[0] not in SHARED}
    return {key: value for key, value in typed.items() if key not in fixed} or typed


def make_trial(config: DictConfig, hydra: Any, overrides: Sequence[str]) -> Trial:
    typed = _settings(overrides)
    choices = {group: str(name) for group, name in hydra.runtime.choices.items() if name and "hydra/" not in group}
    if "optimizer.lr" in typed and "schedule.max_lr" not in typed and OmegaConf.select(config, "schedule.max_lr"):
        config.schedule.max_lr = "${optimizer.lr}"  # as ever, what is typed wins over a file
    content = resolved(config)
    _settle_peak(content, config, typed)
    return Trial(content, choices, list(overrides), typed)


def _settle_peak(content: dict[str, Any], config: DictConfig, typed: Collection[str]) -> None:
    """`optimizer.lr` and `schedule.max_lr` name one number: a lone `max_lr` sets both."""
    lr, peak = (OmegaConf.select(config, key) for key in ("optimizer.lr", "schedule.max_lr"))
    if None in (lr, peak) or repr(lr) == repr(peak) or lr == peak:
        return
    is_default = OmegaConf.is_interpolation(config.optimizer, "lr")
    if "optimizer.lr" in typed or not (is_default or "schedule.max_lr" in typed):
        raise InputError(f"optimizer.lr={lr} and schedule.max_lr={peak} both set the peak rate: give only one")
    if isinstance(peak, int | float) and peak > 0:  # otherwise the schedule refuses it, under its own name
        content["optimizer"]["lr"] = peak


def command_in(config: DictConfig) -> object:
    node = OmegaConf.select(config, "model.command", default=None)
    return OmegaConf.to_container(node) if OmegaConf.is_config(node) else None


class Composer:
    """Composing a config takes Hydra a tenth of a second, which is longer than many trials.

    `objects` holds the choices that are Python objects, each with the overrides that it stands for.
    """

    def __init__(
        self, loader: ConfigLoader, master: DictConfig, objects: Mapping[str, list[str]] | None = None
    ) -> None:
        self.loader = loader
        self.master = master
        self.command = command_in(master)  # where no override gives another
        self.objects = objects or {}
        self._templates: dict[tuple[str, ...], DictConfig] = {}
        self._resolved: dict[tuple[str, ...], Resolved | None] = {}
        self._is_group = functools.cache(lambda key: bool(loader.get_group_options(key)))

    def trial(self, overrides: Sequence[str], number: int = 0, fixed: Collection[str] = ()) -> Trial:
        chosen = {key_of(text): text for text in overrides if text in self.objects}
        spelled = [part for text in chosen.values() for part in self.objects[text]]
        spelled += [text for text in overrides if key_of(text) not in chosen]
        spelled = [*self.implied(spelled), *spelled]
        trial = self._by_numbers(spelled)
        if trial is None:
            with borrowed():
                config = self.config(spelled, number)
                trial = make_trial(config, config.hydra, spelled)
        choices = trial.choices | {group: text.partition("=")[2] for group, text in chosen.items()}
        return replace(trial, choices=choices, settings=_settings(overrides, fixed))

    def implied(self, overrides: Sequence[str]) -> list[str]:
        """What the `{NAME=VALUE}`s in a user's command set. An override of the same key wins."""
        given = [parse(text).value() for text in overrides if key_of(text) == "model.command"]
        arguments = given[-1] if given else self.command
        if not (arguments and isinstance(arguments, list)):
            return []
        today, typed = Command(tuple(arguments)).today, set(map(key_of, overrides))
        if not typed.isdisjoint(PEAK_KEYS):
            typed |= set(PEAK_KEYS)
        values = {key: value for key, value in today.items() if key not in typed}
        for group in values.keys() & {"schedule", "optimizer"}:
            if values[group] not in (known := self.loader.get_group_options(group)):
                raise InputError(
                    f"runner has no {group} called {values[group]}. If only your script knows it, give the placeholder "
                    f"another name, as in {{my_{group}={values[group]}}}. {suggest(str(values[group]), known)}"
                )
        return with_values([], values)

    @functools.cached_property
    def shared(self) -> dict[str, Any]:
        with borrowed():
            return resolved(self.master, SHARED)

    def config(self, overrides: Sequence[str], number: int = 0) -> DictConfig:
        """What Hydra would compose. It is valid until the next call."""
        values = self._plain_values(overrides)
        kind = tuple(parse(text).get_key_element() if text in values else text for text in overrides)
        if (config := self._templates.get(kind)) is not None:
            for override in map(parse, values):
                OmegaConf.update(config, override.key_or_group, override.value(), force_add=True)
            return config
        config = self.loader.load_sweep_config(self.master, list(overrides))
        refuse_shadowed(config.hydra)
        if "${hydra" in str([config._get_node(key) for key in config if key != "hydra"]):  # each job has its own
            with open_dict(config):
                config.hydra.job.id = config.hydra.job.num = number
            HydraConfig.instance().set_config(config)
        else:
            self._templates[kind] = config
        return config

    def _by_numbers(self, overrides: Sequence[str]) -> Trial | None:
        """The trial, if it can be had by writing numbers into another's config."""
        numbers = settable_numbers(overrides)
        others = tuple(text for text in overrides if text not in numbers)
        if others not in self._resolved:
            self._resolved[others] = self._resolve(others)
        base = self._resolved[others]
        config = base.with_numbers({key_of(text): value for text, value in numbers.items()}) if base else None
        if base is None or config is None:
            return None
        return replace(base.trial, config=config, overrides=list(overrides))

    def _resolve(self, overrides: Sequence[str]) -> Resolved | None:
        try:
            with borrowed(), as_input_error():
                config = self.config(overrides)
                return Resolved.of(make_trial(config, config.hydra, overrides), config)
        except InputError:  # the numbers may be what it lacks
            return None

    def _plain_values(self, overrides: Sequence[str]) -> list[str]:
        """The overrides that only put a value at a key, with no deletion or merge on their path."""
        parsed = {text: parse(text) for text in overrides}
        values = {text: f"{o.key_or_group}." for text, o in parsed.items() if not self._is_group(o.key_or_group)}
        structural = [path for text, path in values.items() if parsed[text].is_delete() or "{" in text]
        return [
            text
            for text in overrides
            if text in values
            and not any(values[text].startswith(path) or path.startswith(values[text]) for path in structural)
        ]
