"""Trains one run or a sweep."""

from dataclasses import dataclass
from typing import ClassVar

from runner.analysis.result import Result
from runner.analysis.run_result import RunResult
from runner.analysis.sweep_result import SweepResult
from runner.comparison.planning import Compose
from runner.study.active import ActiveStudy
from runner.tasks.base import Task
from runner.training.trial import Trial


@dataclass(frozen=True, kw_only=True)
class Train(Task):
    can_sweep: ClassVar[bool] = True

    def plan(self, trial: Trial, compose: Compose) -> list[Trial]:
        return [trial]

    def run(self, study: ActiveStudy) -> Result:
        return (SweepResult if study.plan.is_sweep else RunResult)(study, study.run(study.plan.trials))
