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

from runner.config.user_files import patch_hydra
from runner.settings import imported

CONF = Path(__file__).parents[2] / "conf"
VERSION_BASE = "1.3"
_LOCK = threading.RLock()


@contextlib.contextmanager
def borrowed() -> Iterator[None]:
    with _LOCK:
        base, config = version.VersionBase.instance(), HydraConfig.instance()
        before = base.version_base, config.cfg, BaseContainer._resolvers
        BaseContainer._resolvers, undo = dict(BaseContainer._resolvers), patch_hydra()
        try:
            version.setbase(VERSION_BASE)
            setup_globals()
            OmegaConf.register_new_resolver("by_model", _by_model, replace=True)
            OmegaConf.register_new_resolver("for_tables", _for_tables, replace=True)
            yield
        finally:
            undo()
            base.version_base, config.cfg, BaseContainer._resolvers = before


def _by_model(values: DictConfig, *, _root_: DictConfig) -> Any:
    """`${by_model:{mlp: 0.05, rbm: 0.5}}` is a default that suits the kind of model. A function takes the MLP's."""
    kind = imported("model._target_", _root_.model._target_).kind
    return values["mlp" if kind == "function" and kind not in values else kind]


def _for_tables(value: Any, otherwise: Any, *, _root_: DictConfig) -> Any:
    """`${for_tables:1.0,null}` is a default for an MLP on a user's table, and another for all else."""
    is_table = _root_.data.get("_target_") == "runner.data.File"
    return value if is_table and imported("model._target_", _root_.model._target_).kind == "mlp" else otherwise
