"""Shows a schedule without training."""

from dataclasses import dataclass
from typing import ClassVar

from runner.analysis.preview_result import PreviewResult
from runner.study.study import Study
from runner.tasks.base import Compose, Task
from runner.training.trial import Trial


@dataclass(frozen=True, kw_only=True)
class Preview(Task):
    can_sweep: ClassVar[bool] = True

    def plan(self, trial: Trial, compose: Compose) -> list[Trial]:
        return [trial]

    def run(self, study: Study) -> PreviewResult:
        return PreviewResult(study, [])
