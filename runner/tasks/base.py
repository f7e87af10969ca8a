"""A task is a function from a study to a result."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, TypeAlias

from runner.analysis.result import Result
from runner.analysis.so_far_result import SoFarResult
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

    @property
    def trains(self) -> bool:
        return True

    def rehearse(self, study: Study) -> Result | None:
        """What it would do, if that is all that was asked. Nothing is then trained or written."""
        return None

    def standings(self, study: Study) -> SoFarResult | None:
        """What an unfinished study shows, if the task can say."""
        return None


def task_of(study: Study) -> Task:
    return build("task", study.plan.shared["task"], Task)


def complete(study: ActiveStudy) -> Result:
    """Run the study's task, and store its result."""
    task = task_of(study)
    if rehearsal := task.rehearse(study):
        return rehearsal
    study.claim()
    if study.observer.follows_standings:
        study.ticker.read = lambda: so_far.line() if (so_far := standings_of(study)) else ""
    result = task.run(study)
    study.vouch()
    study.save_plan()
    files = save_files(result, study.made, study.observer)
    result.summary(files).save(study.made)
    study.scratch.tidy(study.ledger.keys())
    return result


def standings_of(study: ActiveStudy) -> SoFarResult | None:
    """As the folder has them now, once there are any."""
    so_far = task_of(study).standings(Study(study.root, study.plan)) if study.is_claimed else None
    return so_far if so_far and any(board.leader for board in so_far.boards) else None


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
