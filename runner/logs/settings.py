"""The settings that lie beside a run's logs, as in Lightning's `hparams.yaml`, timm's `args.yaml` and `.hydra/`."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from runner.overrides import flatten

NAMES = ("hparams", "hyperparameters", "args", "params", "config", "settings", "opt")  # of a file, or a group in JSON
HYDRA = ".hydra"


class Setting(NamedTuple):
    name: str
    value: Any


def holds_settings(name: str) -> bool:
    stem, _, suffix = name.lower().rpartition(".")
    return name == HYDRA or (stem in NAMES and suffix in ("yaml", "yml", "json"))


def settings_in(path: Path) -> Iterator[Setting]:
    if path.name != HYDRA:
        yield from settings_of(read_yaml(path))
        return
    for override in read_yaml(path / "overrides.yaml") or ():
        key, equals, value = str(override).partition("=")
        if equals and not key.startswith("~"):
            yield Setting(key.lstrip("+"), value)
    for key, value in settings_of(read_yaml(path / "hydra.yaml")):  # a group's default is among no overrides
        if key.startswith("hydra.runtime.choices.") and "hydra/" not in key:
            yield Setting(key.removeprefix("hydra.runtime.choices."), value)
    yield from settings_of(read_yaml(path / "config.yaml"))


def settings_of(node: Any) -> Iterator[Setting]:
    """Nested ones get dotted names. W&B puts each under `value`."""
    for key, value in flatten(node).items() if isinstance(node, Mapping) else ():
        text = f"[{','.join(map(str, value))}]" if isinstance(value, list) else value
        yield Setting(key.replace(".value.", ".").removesuffix(".value"), text)


def read_yaml(path: Path) -> Any:
    """None if the file is absent or broken."""
    import yaml  # here, so that the GPU's tests run without it

    try:  # this loader gives text, and builds none of the objects that tags name
        return yaml.load(path.read_bytes(), getattr(yaml, "CBaseLoader", yaml.BaseLoader))
    except (OSError, yaml.YAMLError):
        return None
