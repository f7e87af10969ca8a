"""A task is what a command does with its config."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar, TypeAlias

from runner.records.plan import Job
from runner.settings import Settings
from runner.tasks.study import Study

Compose: TypeAlias = Callable[[Sequence[str]], Job]  # the command's own config, with further overrides


@dataclass(frozen=True, kw_only=True)
class Task(Settings, ABC):
    can_sweep: ClassVar[bool] = False  # whether -m may give it several jobs

    def plan(self, job: Job, compose: Compose) -> list[Job]:
        """Every config that `run` may need. They are saved, so that `resume` needs no config files."""
        return [job]

    @abstractmethod
    def run(self, study: Study) -> None:
        """Work through `study.plan.jobs`. On `resume` it must ask for the same trials in the same order."""
