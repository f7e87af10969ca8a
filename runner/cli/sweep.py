"""Lets Hydra's stock launchers run a sweep."""

from typing import Any

from hydra.experimental.callback import Callback
from omegaconf import DictConfig

from runner.config.secret import conceal_config
from runner.config.sweep import PLUGIN, set_launcher


class SweepCallback(Callback):
    """Puts our launcher in front of a stock one, so that every job is checked and planned, whatever the sweeper."""

    def on_run_start(self, config: DictConfig, **kwargs: Any) -> None:
        conceal_config(config)  # a single run's is saved under hydra.output_subdir before we are called

    def on_multirun_start(self, config: DictConfig, **kwargs: Any) -> None:
        if not (chosen := config.hydra.launcher)._target_.startswith(PLUGIN):
            set_launcher(config, {"_target_": f"{PLUGIN}.CohortLauncher", "_recursive_": False, "stock": chosen})
