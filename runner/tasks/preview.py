"""Shows a schedule without training."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from runner.analysis.preview_result import PreviewResult
from runner.comparison.planning import Compose
from runner.schedules import Momentum
from runner.settings import Array
from runner.study.active import ActiveStudy
from runner.tasks.base import Task
from runner.training.trial import Trial


@dataclass(frozen=True, kw_only=True)
class Preview(Task):
    can_sweep: ClassVar[bool] = True

    @property
    def trains(self) -> bool:
        return False

    def plan(self, trial: Trial, compose: Compose) -> list[Trial]:
        return [trial]

    def run(self, study: ActiveStudy) -> PreviewResult:
        return PreviewResult(study, lambda trial, path: _computed(trial))


def _computed(trial: Trial) -> dict[str, Array]:
    steps = np.arange(trial.horizon.total_steps)
    columns = {"step": steps, "epoch": steps // trial.horizon.steps_per_epoch, "lr": trial.rates()}
    if type(trial.momentum) is not Momentum:
        columns["momentum"] = trial.momenta()
    return columns
