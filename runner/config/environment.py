"""The process-wide state that composing needs. It belongs to the caller, who may use Hydra too, so it is borrowed."""

import contextlib
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from hydra import version
from hydra.core.hydra_config import HydraConfig
from hydra.core.utils import setup_globals
from omegaconf import DictConfig, OmegaConf
from omegaconf.basecontainer import BaseContainer

from runner.config.secret import read_variable
from runner.config.user_files import patch_hydra
from runner.models import MLP
from runner.models.base import Model
from runner.settings import imported

CONF = Path(__file__).parents[2] / "conf"
VERSION_BASE = "1.3"
_LOCK = threading.RLock()


@contextlib.contextmanager
def borrowed() -> Iterator[None]:
    with _LOCK:
        base, config = version.VersionBase.instance(), HydraConfig.instance()
        before = base.version_base, config.cfg, BaseContainer._resolvers
        BaseContainer._resolvers = dict(BaseContainer._resolvers)
        undo = patch_hydra()
        try:
            version.setbase(VERSION_BASE)
            setup_globals()
            OmegaConf.register_new_resolver("model_default", _model_default, replace=True)
            OmegaConf.register_new_resolver("oc.env", read_variable, replace=True)
            yield
        finally:
            undo()
            base.version_base, config.cfg, BaseContainer._resolvers = before


def _model_default(name: str, *, _root_: DictConfig) -> Any:
    """`${model_default:binarize}` and `${model_default:lr.adam}` are values from the chosen model's `Defaults`."""
    model = _model_class(_root_)
    defaults = MLP.defaults(on_table=False)  # for a user's own code, which does its own clipping
    if issubclass(model, Model):
        defaults = model.defaults(on_table=_is_table(_root_))
    field, _, key = name.partition(".")
    value = getattr(defaults, field)
    return value[key] if key else value


def _model_class(config: DictConfig) -> Any:
    return imported("model._target_", config.model._target_)


def _is_table(config: DictConfig) -> bool:
    return bool(config.data.get("_target_") == "runner.data.File")
