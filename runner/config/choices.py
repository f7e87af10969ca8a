"""One choice's settings, without the rest of a config."""

from collections.abc import Mapping
from typing import Any

from omegaconf import OmegaConf

from runner.config.environment import CONF
from runner.settings import InputError, as_plain, suggest

PEAK = 0.05  # the default optimizer's


def choice(group: str, name: str, settings: Mapping[str, Any] | None = None) -> Any:
    if name not in (known := [path.stem for path in (CONF / group).glob("*.yaml")]):
        raise InputError(f"there is no {group} {name!r}. {suggest(str(name), known)}")
    node = OmegaConf.merge(OmegaConf.load(CONF / group / f"{name}.yaml"), as_plain(settings or {}))
    return OmegaConf.to_container(OmegaConf.create({group: node, "optimizer": {"lr": PEAK}})[group], resolve=True)
