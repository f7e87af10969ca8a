"""What must happen before Hydra makes a folder or chooses a launcher."""

from pathlib import Path
from typing import Any

from hydra.experimental.callback import Callback
from omegaconf import DictConfig, flag_override

from runner.config.secret import conceal_store, hide_copied_variables
from runner.config.sweep import PLUGIN, set_launcher
from runner.records.made import absent_folders


class SweepCallback(Callback):
    """Puts our launcher in front of a stock one, so that every job is checked and planned, whatever the sweeper."""

    def on_run_start(self, config: DictConfig, **kwargs: Any) -> None:
        hide_copied_variables(config)
        conceal_store(config)  # a single run's is saved under hydra.output_subdir before we are called
        with flag_override(config.hydra, ["readonly", "struct"], False):  # Hydra is about to make these
            config.hydra.callbacks.runner.new_folders = len(absent_folders(Path(config.hydra.run.dir).resolve()))

    def on_multirun_start(self, config: DictConfig, **kwargs: Any) -> None:
        hide_copied_variables(config)
        if not (chosen := config.hydra.launcher)._target_.startswith(PLUGIN):
            set_launcher(config, {"_target_": f"{PLUGIN}.CohortLauncher", "_recursive_": False, "stock": chosen})
