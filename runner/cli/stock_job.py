"""One trial under one of Hydra's stock launchers, perhaps on another machine. It writes only its own folder."""

import contextlib
from pathlib import Path

from runner.records.plan import Plan
from runner.training.loop import train
from runner.training.prepare import prepare
from runner.training.run import Ended
from runner.training.slurm import deferred_signals
from runner.training.stop import Interrupted


def train_job(path: Path) -> float:
    """Train the job that the submitting side checked and planned for this folder, and return its objective."""
    if (plan := Plan.load(path.parent)) is None:
        raise FileNotFoundError(f"there is no plan.json in {path.parent}: all nodes must share that folder")
    with contextlib.chdir(plan.directory), deferred_signals() as stop:  # hydra.job.chdir would break relative paths
        run = prepare(plan.jobs[int(path.name)], path)
        train([run], stop)
    if stop:
        raise Interrupted
    return Ended(run, run.folder.result()).objective
