"""From overrides to trials. Hydra composes once for each kind of job, and plain values are then written in."""

import functools
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from hydra.core.config_loader import ConfigLoader
from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig, OmegaConf, open_dict

from runner.config.arguments import parse
from runner.config.environment import borrowed
from runner.config.template import Template, plain_overrides, resolved
from runner.config.user_files import refuse_shadowed
from runner.overrides import PEAK_KEYS, builds_node, key_of, with_values
from runner.settings import InputError, suggest
from runner.training.command import Command
from runner.training.trial import SHARED, Trial


def _settings(overrides: Sequence[str], fixed: Collection[str] = ()) -> dict[str, str]:
    """What was typed for a trial, without the keys in `fixed` unless there is nothing else."""
    typed = {
        key_of(text): text.partition("=")[2] or "deleted" for text in overrides if not builds_node(text, overrides)
    }
    typed = {key: value for key, value in typed.items() if key.split(".")[0] not in SHARED}
    return {key: value for key, value in typed.items() if key not in fixed} or typed


class Composer:
    """`objects` holds the choices that are Python objects, each with the overrides that it stands for."""

    def __init__(
        self, loader: ConfigLoader, master: DictConfig, objects: Mapping[str, list[str]] | None = None
    ) -> None:
        self.loader = loader
        self.master = master
        self.objects = objects or {}
        self._templates: dict[tuple[str, ...], Template] = {}

    def trial(self, overrides: Sequence[str], number: int = 0, fixed: Collection[str] = ()) -> Trial:
        chosen = {key_of(text): text for text in overrides if text in self.objects}
        spelled = [part for text in chosen.values() for part in self.objects[text]]
        spelled += [text for text in overrides if key_of(text) not in chosen]
        spelled = [*self.implied(spelled), *spelled]
        plain, typed = plain_overrides(spelled), _settings(spelled)
        kind = tuple(text for text in spelled if text not in plain)
        if (template := self._templates.get(kind)) is None or not template.fits(plain, typed):
            template = self._templates[kind] = self._compose(spelled, plain, number)
        choices = template.choices | {group: text.partition("=")[2] for group, text in chosen.items()}
        return Trial(template.filled(plain, typed), choices, spelled, _settings(overrides, fixed))

    def implied(self, overrides: Sequence[str]) -> list[str]:
        """What the `{NAME=VALUE}`s in a user's command set. An override of the same key wins."""
        given = [parse(text).value() for text in overrides if key_of(text) == "model.command"]
        arguments = given[-1] if given else self._command
        if not (arguments and isinstance(arguments, list)):
            return []
        today = Command(tuple(arguments)).today
        typed = set(map(key_of, overrides))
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

    @functools.cached_property
    def _command(self) -> object:
        """The user's, where no override gives another."""
        node = OmegaConf.select(self.master, "model.command", default=None)
        return OmegaConf.to_container(node) if OmegaConf.is_config(node) else None

    def _compose(self, overrides: Sequence[str], plain: Sequence[str], number: int) -> Template:
        with borrowed():
            config = self.loader.load_sweep_config(self.master, list(overrides))
            refuse_shadowed(config.hydra)
            if "${hydra" in str([config._get_node(key) for key in config if key != "hydra"]):  # each job has its own
                with open_dict(config):
                    config.hydra.job.id = config.hydra.job.num = number
                    config.hydra.runtime.output_dir = self.master.hydra.runtime.get("output_dir", "")
                HydraConfig.instance().set_config(config)
            return Template(config, plain, _settings(overrides))
