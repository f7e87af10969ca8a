"""Guards against the ways in which Hydra silently disregards a user's YAML, or is overwhelmed by it."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from hydra._internal.core_plugins.file_config_source import FileConfigSource
from hydra.conf import HydraConf
from hydra.plugins.config_source import ConfigSource

from runner.config.sizes import check_yaml
from runner.settings import InputError


def patch_hydra() -> Callable[[], None]:
    """Wrap two of Hydra's methods, for which it offers no hook, and return what undoes that."""
    read, load = ConfigSource._get_header_dict, FileConfigSource.load_config

    def read_header(text: str) -> dict[str, str | None]:
        """Behind a byte-order mark or `---` Hydra misses `# @package _global_`."""
        return read(text.lstrip("\ufeff-"))

    def load_checked(source: FileConfigSource, config_path: str) -> Any:
        check_yaml(Path(source.path, f"{config_path.removesuffix('.yaml')}.yaml"))
        return load(source, config_path)

    def use(reader: Any, loader: Any) -> None:
        ConfigSource._get_header_dict = staticmethod(reader)  # type: ignore[method-assign]
        FileConfigSource.load_config = loader  # type: ignore[method-assign]

    use(read_header, load_checked)
    return lambda: use(read, load)


def refuse_shadowed(hydra: HydraConf) -> None:
    """Refuse a chosen file that is in two config folders, since Hydra would take ours and not mention the user's."""
    folders = [Path(source.path).resolve() for source in hydra.runtime.config_sources if source.schema == "file"]
    chosen = [f"{group.partition('@')[0]}/{name}" for group, name in hydra.runtime.choices.items()]
    for name in [*chosen, hydra.job.config_name]:
        paths = [folder / f"{name}{suffix}" for folder in dict.fromkeys(folders) for suffix in (".yaml", ".yml")]
        if len(found := [path for path in paths if path.is_file()]) > 1:
            raise InputError(f"{found[1]} would be ignored in favour of {found[0]}: give it a name of its own")
