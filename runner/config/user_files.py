"""Guards against the ways in which Hydra silently disregards a user's YAML, or is overwhelmed by it."""

import io
from collections.abc import Callable
from pathlib import Path
from typing import Any

from hydra.conf import HydraConf
from hydra.plugins.config_source import ConfigSource
from omegaconf import OmegaConf

from runner import masking
from runner.config.sizes import check_yaml
from runner.settings import InputError

_PARSED: dict[bytes, Any] = {}  # by a file's text, since Hydra reads every file again for each kind of job


def patch_hydra() -> Callable[[], None]:
    """Wrap the two calls with which Hydra reads a file, for which it offers no hook, and return what undoes that."""
    read, load = ConfigSource._get_header_dict, OmegaConf.load

    def read_header(text: str) -> dict[str, str | None]:
        """Behind a byte-order mark or `---` Hydra misses `# @package _global_`."""
        return read(text.lstrip("\ufeff-"))

    def load_checked(file: Any) -> Any:
        if not isinstance(file, io.TextIOWrapper):
            return load(file)
        check_yaml(Path(file.name))
        text = Path(file.name).read_bytes()
        if text not in _PARSED:
            _PARSED[text] = OmegaConf.to_container(load(file))
        return OmegaConf.create(masking.hide(_PARSED[text]))

    def use(reader: Any, loader: Any) -> None:
        ConfigSource._get_header_dict = staticmethod(reader)  # type: ignore[method-assign]
        OmegaConf.load = staticmethod(loader)  # type: ignore[method-assign]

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
