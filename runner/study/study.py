"""A study that answers from disk alone."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import NoReturn

from runner.overrides import command
from runner.records.ledger import Ledger
from runner.settings import InputError, TrialFailed
from runner.study.plan import Plan
from runner.study.shelf import Shelf, key_of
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

    @cached_property
    def ledger(self) -> Ledger:
        return Ledger(self.root)

    def run(self, trials: Sequence[Trial], label: str = "Training") -> list[Run]:
        """The run of each trial, however it ended."""
        return [Run(trial, folder) for trial, folder in zip(trials, self.shelf.folders(trials), strict=True)]

    def require(self, trials: Sequence[Trial], label: str = "Training") -> list[Run]:
        """As `run`, for a task that can give no answer unless each trial has completed or diverged."""
        return [self._ended(run) for run in self.run(trials, label)]

    def scores(self, trials: Sequence[Trial], label: str = "Tuning") -> list[Mapping[str, float] | Run]:
        """The validation scores of trials that keep no folder unless `run` asks for them before `discard` does.

        One that diverged has none. One of a user's function that failed is given as its run.
        """
        found: list[Mapping[str, float] | Run] = []
        for trial in trials:
            if (scores := self.ledger.get(key_of(trial))) is not None:
                found.append(scores)
            else:
                run = Run(trial, self.shelf.scratch(trial))
                found.append(run if trial.kind == "function" and run.outcome.state == "failed" else self._lack(run))
        return found

    def discard(self, trials: Sequence[Trial]) -> None:
        """Give back the disk of trials whose scores are all that is wanted."""

    def foretell(self, text: str, trials: int) -> None:
        """Say what lies ahead, once anything is trained: `text`, and how long any `trials` may take."""

    def _ended(self, run: Run) -> Run:
        return run if run.outcome.state in ("completed", "diverged") else self._lack(run)

    def _lack(self, run: Run) -> NoReturn:
        if run.outcome.state == "failed":
            raise TrialFailed(f"{run.outcome.error}{run.trial.name} failed, so there is no answer")
        raise Unfinished(f"{self.root} is unfinished. To finish: {self.resume_command}")

    def command(self, overrides: Sequence[str]) -> str:
        """The command line with these overrides, and this study's config files."""
        return command([*self.plan.flags, *overrides])

    @property
    def resume_command(self) -> str:
        return command(["resume", str(self.shown)])


def shown_path(path: Path) -> Path:
    """Relative, if it lies under the working directory."""
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
