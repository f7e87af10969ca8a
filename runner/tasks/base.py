"""A task is a function from a study to a result."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, TypeAlias

from runner.analysis.result import Result
from runner.records.files import Damaged
from runner.settings import InputError, Settings, build
from runner.study.active import ActiveStudy
from runner.study.plan import Plan
from runner.study.study import Study
from runner.training.trial import Trial

Compose: TypeAlias = Callable[[Mapping[str, Any]], Trial]  # the command's own config, with other values and choices


@dataclass(frozen=True, kw_only=True)
class Task(Settings, ABC):
    can_sweep: ClassVar[bool] = False  # whether -m may give it several jobs

    @abstractmethod
    def plan(self, trial: Trial, compose: Compose) -> list[Trial]:
        """Every config that `run` may need. They are saved, so that `resume` needs no config files."""

    @abstractmethod
    def run(self, study: Study) -> Result:
        """Ask the study for trials made from those of its plan. To resume or to report is to run this again."""


def task_of(study: Study) -> Task:
    return build("task", study.plan.shared["task"], Task)


def complete(study: ActiveStudy) -> Result:
    """Run the study's task, and store its result."""
    study.claim()
    result = task_of(study).run(study)
    result.save().save(study.root)
    return result


def read_result(root: Path) -> Result:
    """The result of a stored study, as far as it has come."""
    study = Study(root := root.resolve(), Plan.load(root))
    try:
        result = task_of(study).run(study)
        _ = result.outcome
    except Damaged as error:
        raise InputError(f"{error}. To train that trial again: {study.resume_command}") from None
    return result
