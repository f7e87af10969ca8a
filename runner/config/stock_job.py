"""One trial under one of Hydra's stock launchers, perhaps on another machine. It writes only its own folder."""

import contextlib
from pathlib import Path

from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig

from runner import masking
from runner.config.user_files import patch_hydra
from runner.machine import environment
from runner.records.folder import Folder
from runner.study.plan import NAME, Plan
from runner.training.executors.jobs import FolderJob
from runner.training.executors.slurm import deferred_signals
from runner.training.provenance import provenance
from runner.training.run import Run

patch_hydra()  # a launcher's worker composes the config again, after it has loaded this module


def train_job(config: DictConfig) -> float:
    """Train the job that the submitting side checked and planned for this folder, and return its objective."""
    path = Path(HydraConfig.get().runtime.output_dir)
    if not (path.parent / NAME).exists():
        raise FileNotFoundError(f"there is no {NAME} in {path.parent}: all nodes must share that folder")
    plan = Plan.load(path.parent, trusted=True)
    run = Run(plan.trials[int(path.name)], Folder(path), provenance())
    directory = contextlib.chdir(plan.directory)  # hydra.job.chdir would break relative paths
    with directory, environment(masking.reveal(plan.variables)), deferred_signals() as stop:
        FolderJob([run]).train(stop)
    if stop:
        raise InterruptedError("the job was stopped, and has a checkpoint")
    return run.objective
