"""Shows a schedule without training."""

from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import numpy as np

from runner.analysis.preview_result import Previewed, PreviewResult
from runner.schedules import Momentum
from runner.settings import Array
from runner.study.study import Study, Unfinished
from runner.tasks.base import Compose, Task
from runner.training.trial import Trial


@dataclass(frozen=True, kw_only=True)
class Preview(Task):
    can_sweep: ClassVar[bool] = True

    @property
    def trains(self) -> bool:
        return False

    def plan(self, trial: Trial, compose: Compose) -> list[Trial]:
        return [trial]

    def run(self, study: Study) -> PreviewResult:
        previews = []
        for number, trial in enumerate(study.plan.trials):
            file = f"{number}/schedule.csv" if study.plan.is_sweep else "schedule.csv"
            columns = _computed(trial) if trial.trusted else _stored(study.root / file, study)
            previews.append(Previewed(trial, file, columns))
        return PreviewResult(study, previews)


def _computed(trial: Trial) -> dict[str, Array]:
    steps = np.arange(trial.horizon.total_steps)
    columns = {"step": steps, "epoch": steps // trial.horizon.steps_per_epoch, "lr": trial.rates()}
    if type(trial.momentum) is not Momentum:
        columns["momentum"] = trial.momenta()
    return columns


def _stored(path: Path, study: Study) -> dict[str, Array]:
    """To compute the rates again would run the code of a user's schedule."""
    if not path.exists():
        raise Unfinished(f"{path} is missing. To make it: {study.resume_command}")
    table = np.genfromtxt(path, delimiter=",", names=True, dtype=None, ndmin=1)
    return {name: table[name] for name in table.dtype.names or ()}
