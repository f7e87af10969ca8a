"""Composes a command's config without Hydra's application, and so without its global state."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.utils import create_config_search_path
from hydra.core.config_loader import ConfigLoader
from hydra.types import RunMode
from omegaconf import DictConfig

from runner.config.environment import CONF
from runner.overrides import key_of
from runner.settings import InputError


class Loader:
    """Use it inside `borrowed()`."""

    def __init__(self, arguments: Sequence[str]) -> None:
        parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
        parser.add_argument("--multirun", "-m", action="store_true")
        parser.add_argument("--config-dir", "-cd")
        parser.add_argument("--config-name", "-cn", default="config")
        try:
            flags, self.overrides = parser.parse_known_args(arguments)
        except argparse.ArgumentError as error:
            raise InputError(str(error)) from None
        if unknown := [text for text in self.overrides if text.startswith("-")]:
            raise InputError(f"{unknown[0]} is no flag here. Settings are key=value, and your own command follows --")
        search_path = create_config_search_path(str(CONF))
        if flags.config_dir:
            if not (folder := Path(flags.config_dir).absolute()).is_dir():
                raise InputError(f"there is no config folder at {flags.config_dir}")
            search_path.get_path().pop()  # the schema, which must stay last
            search_path.append("command-line", f"file://{folder}")
            search_path.append("schema", "structured://")
        self.hydra: ConfigLoader = ConfigLoaderImpl(search_path)
        self.name, self.is_sweep = flags.config_name, bool(flags.multirun)

    @property
    def typed(self) -> list[str]:
        """The overrides that are not Hydra's own."""
        return [text for text in self.overrides if not key_of(text).startswith(("hydra.", "hydra/"))]

    def master(self, without: Sequence[str] = ()) -> DictConfig:
        """The config with Hydra's own node. Overrides within the groups in `without` are left out."""
        kept = [text for text in self.overrides if key_of(text).partition(".")[0] not in without]
        master = self.hydra.load_configuration(self.name, kept, RunMode.MULTIRUN)  # which a file may yet ask for
        if self.is_sweep:
            master.hydra.mode = RunMode.MULTIRUN
        return master
