"""One trial under one of Hydra's stock launchers, perhaps on another machine. It writes only its own folder."""

from pathlib import Path
from typing import Any

from omegaconf import DictConfig

from runner.cli.compose import make_job
from runner.cli.sweep import current
from runner.records.plan import Plan
from runner.training.loop import train
from runner.training.prepare import prepare
from runner.training.run import Ended
from runner.training.stop import Interrupted, Stop


def train_job(config: DictConfig, hydra: Any) -> float:
    path, number = Path(hydra.runtime.output_dir), int(hydra.job.num)
    stop = current.session.study.stop if current.session else Stop()
    plan = Plan.load(path.parent)
    planned = plan.jobs[number : number + 1] if plan else []  # our sweeper has named the jobs; another has not
    run = prepare(planned[0] if planned else make_job(config, hydra, hydra.overrides.task), path)
    train([run], stop)
    if stop:
        raise Interrupted
    return Ended(run, run.folder.result()).objective
