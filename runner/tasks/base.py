"""A task plans trials, and has a study train them."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

from runner.analysis.result import Result
from runner.comparison.planning import Compose
from runner.records.made import Made
from runner.settings import Settings, build
from runner.study.active import ActiveStudy
from runner.study.observer import Observer
from runner.study.study import Study
from runner.training.trial import Trial


@dataclass(frozen=True, kw_only=True)
class Task(Settings, ABC):
    can_sweep: ClassVar[bool] = False  # whether -m may give it several jobs

    @abstractmethod
    def plan(self, trial: Trial, compose: Compose) -> list[Trial]:
        """The configs that `run` starts from. They are saved, so that `resume` needs no config files."""

    @abstractmethod
    def run(self, study: ActiveStudy) -> Result:
        """Train what the study lacks. To resume is to run this again."""

    @property
    def trains(self) -> bool:
        return True

    def preview(self, study: Study) -> Result | None:
        """What it would do, if that is all that was asked. Nothing is then trained or written."""
        return None


def task_of(study: Study) -> Task:
    return build("task", study.plan.shared["task"], Task)


def complete(study: ActiveStudy) -> Result:
    """Run the study's task, and store its result."""
    task = task_of(study)
    if preview := task.preview(study):
        return preview
    study.claim()
    result = task.run(study)
    study.check_stored_scores()
    study.save_plan()
    files = save_files(result, study.made, study.observer)
    result.summary(files).save(study.made)
    return result


def save_files(result: Result, made: Made, observer: Observer) -> list[str]:
    """Write the report and its files, and return their names. A name that somebody else's file has is left to it."""
    files = {}
    for name, content in result.exports().items():
        if obstacle := made.obstacle(made.root / name):
            observer.warn(f"{name} is not written, since {obstacle} is not runner's. Move that, and run `report`")
        else:
            files[name] = content
    made.write_all(files)
    return list(files)
