"""A study that answers from disk alone."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from runner.overrides import command
from runner.settings import InputError, TrialFailed
from runner.study.plan import Plan
from runner.study.shelf import Shelf
from runner.training.run import Run
from runner.training.trial import Trial


class Unfinished(InputError):
    """A task needs a trial that a study on disk lacks."""


class Study:
    """It needs neither the data nor the user's code. `ActiveStudy` also trains what it lacks."""

    def __init__(self, root: Path, plan: Plan) -> None:
        self.root, self.plan, self.shown = root, plan, shown_path(root)

    @cached_property
    def shelf(self) -> Shelf:
        return Shelf(self.root, is_single=self.plan.is_single)

    def run(self, trials: Sequence[Trial], label: str = "Training") -> list[Run]:
        """The run of each trial, however it ended."""
        return [Run(trial, folder) for trial, folder in zip(trials, self.shelf.folders(trials), strict=True)]

    def require(self, trials: Sequence[Trial], label: str = "Training") -> list[Run]:
        """As `run`, for a task that can give no answer unless each trial has completed or diverged."""
        runs = self.run(trials, label)
        for run in runs:
            if run.outcome.state == "failed":
                raise TrialFailed(f"{run.outcome.error}{run.trial.name} failed, so there is no answer")
            if run.outcome.state == "interrupted":
                raise Unfinished(f"{self.root} is unfinished. To finish: {self.resume_command}")
        return runs

    def command(self, overrides: Sequence[str]) -> str:
        """The command line with these overrides, and this study's config files."""
        return command([*self.plan.flags, *overrides])

    @property
    def resume_command(self) -> str:
        return command(["resume", str(self.shown)])


def shown_path(path: Path) -> Path:
    """Relative, if it lies under the working directory."""
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
