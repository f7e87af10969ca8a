"""Takes the store's password out of each thing that can bring one in, before Hydra or a plan saves it."""

import re

from omegaconf import DictConfig, OmegaConf, read_write

from runner.overrides import as_text, key_of
from runner.settings import InputError
from runner.tracking.address import conceal

NO_STORE = "++tracking.uri=null"  # for the jobs of a stock launcher, which compose the user's files again


def conceal_argument(argument: str) -> str:
    """Any key under `tracking` counts, since the refusal of a mistyped one would show its value."""
    key, _, value = argument.partition("=")
    if "://" in key:
        return conceal(argument)
    if not key_of(key).startswith("tracking") or (public := conceal(uri := value.strip("'\""))) == uri:
        return argument
    if value.startswith("{"):
        raise InputError("a password inside tracking={...} would be saved: write tracking.uri=... instead")
    return f"{key}={as_text(public)}"


def conceal_config(config: DictConfig) -> None:
    """For a URI that comes from a file or an interpolation."""
    if isinstance(uri := OmegaConf.select(config, "tracking.uri"), str) and (public := conceal(uri)) != uri:
        with read_write(config):
            config.tracking.uri = public


def conceal_yaml(text: str) -> str:
    """For what Hydra prints of a config, which passes through no hook of ours."""
    return re.sub(r"\w+://.*", lambda match: conceal(match[0]), text)
