"""Turns exceptions into short messages: exit status 2 for bad input, and 1 for the rest."""

import contextlib
import sys
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor
from typing import NoReturn

import yaml
from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from omegaconf import DictConfig
from omegaconf.errors import ConfigAttributeError, ConfigKeyError, OmegaConfBaseException

from runner.settings import InputError, suggest
from runner.tracking.address import without_password
from runner.training.stop import Interrupted


@contextlib.contextmanager
def as_exit_status() -> Iterator[None]:
    try:
        yield
    except (InputError, HydraException, OmegaConfBaseException, yaml.YAMLError) as error:
        _exit(2, _explain(error))
    except (Interrupted, KeyboardInterrupt):
        raise SystemExit(1) from None
    except BrokenExecutor:
        _exit(1, "a worker process died, perhaps for want of memory; executor.workers sets how many run at once")
    except (OSError, MemoryError) as error:
        _exit(1, str(error) or "out of memory")


def _exit(status: int, message: str) -> NoReturn:
    print(f"Error: {without_password(message)}", file=sys.stderr)
    raise SystemExit(status)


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
