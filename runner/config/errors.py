"""Turns Hydra's exceptions into short messages."""

import contextlib
from collections.abc import Iterator

import yaml
from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from omegaconf import DictConfig
from omegaconf.errors import ConfigAttributeError, ConfigKeyError, OmegaConfBaseException

from runner.settings import InputError, suggest

NO_SWEEP = (
    "A comparison tunes a setting with 'task.tune={KEY:[A,B]}', "
    "and gives a verdict at each value with 'task.across={KEY:[A,B]}'"
)


@contextlib.contextmanager
def as_input_error() -> Iterator[None]:
    try:
        yield
    except (HydraException, OmegaConfBaseException, yaml.YAMLError) as error:
        raise InputError(_explain(error)) from None


def _explain(error: Exception) -> str:
    cause = error.__cause__
    if isinstance(error, MissingConfigException) and error.options:
        group, _, name = str(error.missing_cfg_file).rpartition("/")
        return f"there is no {group}={name} (no {group}/{name}.yaml). {suggest(name, error.options)}"
    if isinstance(cause, ConfigAttributeError | ConfigKeyError) and isinstance(cause.parent_node, DictConfig):
        known = {str(key) for key in cause.parent_node} - {"_target_", "hydra"}
        return f"{cause.full_key} is not a setting here. {suggest(str(cause.key), known)}"
    message = str(error).split("\nConfig search path")[0].split("\nSee https://")[0].strip()
    if isinstance(error, OverrideParseException):
        return f"""cannot read {error.override!r}: {message}\nWrite key=value, and unusual text as 'key="text"'"""
    return message
