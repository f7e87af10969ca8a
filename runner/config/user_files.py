"""Guards against the ways in which Hydra silently disregards a user's YAML, or passes on a password in it."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from hydra._internal.config_repository import ConfigRepository
from hydra.conf import HydraConf
from hydra.plugins.config_source import ConfigResult, ConfigSource
from omegaconf import OmegaConf

from runner.settings import InputError
from runner.tracking.address import hide_password


def patch_hydra() -> Callable[[], None]:
    """Wrap two of Hydra's methods, for which it offers no public hook, and return what undoes that."""
    read, load = ConfigSource._get_header_dict, ConfigRepository.load_config

    def read_header(text: str) -> dict[str, str | None]:
        """Behind a byte-order mark or `---` Hydra misses `# @package _global_`."""
        return read(text.lstrip("\ufeff-"))

    def load_config(self: ConfigRepository, config_path: str) -> ConfigResult | None:
        """Hydra prints configs, and its plugins save and pickle them, so a password must not get into one."""
        if (result := load(self, config_path)) is None:
            return None
        match OmegaConf.to_container(result.config):
            case {"tracking": {"uri": str(uri)}} if "${" not in uri:
                OmegaConf.update(result.config, "tracking.uri", hide_password(uri))
            case {"uri": str(uri)} if "${" not in uri and config_path.startswith("tracking"):
                OmegaConf.update(result.config, "uri", hide_password(uri))
        return result

    def use(reader: Any, loader: Any) -> None:
        ConfigSource._get_header_dict, ConfigRepository.load_config = staticmethod(reader), loader  # type: ignore[method-assign]

    use(read_header, load_config)
    return lambda: use(read, load)


def refuse_shadowed(hydra: HydraConf) -> None:
    """Refuse a chosen file that is in two config folders, since Hydra would take ours and not mention the user's."""
    folders = [Path(source.path).resolve() for source in hydra.runtime.config_sources if source.schema == "file"]
    chosen = [f"{group.partition('@')[0]}/{name}" for group, name in hydra.runtime.choices.items()]
    for name in [*chosen, hydra.job.config_name]:
        paths = [folder / f"{name}{suffix}" for folder in dict.fromkeys(folders) for suffix in (".yaml", ".yml")]
        if len(found := [path for path in paths if path.is_file()]) > 1:
            raise InputError(f"{found[1]} would be ignored in favour of {found[0]}: give it a name of its own")
