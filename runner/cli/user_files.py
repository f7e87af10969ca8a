"""Guards against the ways in which Hydra silently disregards a user's YAML, or passes on a password in it."""

from pathlib import Path

from hydra._internal.config_repository import ConfigRepository
from hydra.conf import HydraConf
from hydra.plugins.config_source import ConfigResult, ConfigSource
from omegaconf import OmegaConf

from runner.settings import InputError
from runner.tracking.address import hide_password


def read_headers_past_bom() -> None:
    """Behind a byte-order mark or `---` Hydra misses `# @package _global_`. It offers no public hook for this."""
    read = ConfigSource._get_header_dict
    ConfigSource._get_header_dict = staticmethod(lambda text: read(text.lstrip("\ufeff-")))  # type: ignore[method-assign,assignment]


def read_without_passwords() -> None:
    """Hydra prints configs, and its plugins save and pickle them, so a password must not get into one."""
    load = ConfigRepository.load_config

    def load_config(self: ConfigRepository, config_path: str) -> ConfigResult | None:
        if (result := load(self, config_path)) is None:
            return None
        match OmegaConf.to_container(result.config):
            case {"tracking": {"uri": str(uri)}} if "${" not in uri:
                OmegaConf.update(result.config, "tracking.uri", hide_password(uri))
            case {"uri": str(uri)} if "${" not in uri and config_path.startswith("tracking"):
                OmegaConf.update(result.config, "uri", hide_password(uri))
        return result

    ConfigRepository.load_config = load_config  # type: ignore[method-assign]


def refuse_shadowed(hydra: HydraConf) -> None:
    """Refuse a chosen file that is in two config folders, since Hydra would take ours and not mention the user's."""
    folders = [Path(source.path).resolve() for source in hydra.runtime.config_sources if source.schema == "file"]
    chosen = [f"{group.partition('@')[0]}/{name}" for group, name in hydra.runtime.choices.items()]
    for name in [*chosen, hydra.job.config_name]:
        paths = [folder / f"{name}{suffix}" for folder in dict.fromkeys(folders) for suffix in (".yaml", ".yml")]
        if len(found := [path for path in paths if path.is_file()]) > 1:
            raise InputError(f"{found[1]} would be ignored in favour of {found[0]}: give it a name of its own")
