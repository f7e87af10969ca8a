"""A task is a function from a study to a result."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, TypeAlias

from runner.analysis.result import Result
from runner.records.made import Made
from runner.settings import Settings, build
from runner.study.active import ActiveStudy
from runner.study.observer import Observer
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
    study.vouch()
    study.save_plan()
    files = save_files(result, study.made, study.observer)
    result.summary(files).save(study.made)
    study.scratch.tidy(study.ledger.keys())
    return result


def save_files(result: Result, made: Made, observer: Observer) -> list[str]:
    """Write the report and its files, and return their names. A name that somebody else's file has is left to it."""
    files = {}
    for name, content in result.exports().items():
        if obstacle := made.obstacle(made.root / name):
            observer.warn(f"{name} is not written, since {obstacle} is not runner's. Move that, and run `report`")
        else:
            files[name] = content
    made.claim(made.root / name for name in files)
    for name, content in files.items():
        made.write(made.root / name, content)
    return list(files)
