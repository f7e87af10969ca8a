"""A study that answers from disk alone."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import NoReturn

from runner.overrides import CODE_FROM, command, command_override
from runner.records import secrets
from runner.records.folder import Outcome
from runner.records.ledger import Ledger
from runner.records.made import Made
from runner.settings import InputError, TrialFailed
from runner.study.folders import TrialFolders
from runner.study.plan import DEFINITIONS, Plan
from runner.study.scratch import Scratch
from runner.training.run import Run
from runner.training.trainers import trainer_of
from runner.training.trial import Trial


class Unfinished(InputError):
    """A task needs a trial that a study on disk lacks."""


class Study:
    """It needs neither the data nor the user's code. `ActiveStudy` also trains what it lacks."""

    def __init__(self, root: Path, plan: Plan) -> None:
        self.root = root
        self.plan = plan
        self.shown = shown_path(root)

    @cached_property
    def made(self) -> Made:
        return Made(self.root)

    @cached_property
    def folders(self) -> TrialFolders:
        return TrialFolders(self.made, is_single=self.plan.is_single)

    @cached_property
    def scratch(self) -> Scratch:
        return Scratch(self.made)

    @cached_property
    def ledger(self) -> Ledger:
        return Ledger(self.made)

    def run(self, trials: Sequence[Trial], label: str = "Training") -> list[Run]:
        """The run of each trial, however it ended."""
        return [Run(trial, folder) for trial, folder in zip(trials, self.folders.of(trials), strict=True)]

    def require(self, trials: Sequence[Trial], label: str = "Training") -> list[Run]:
        """As `run`, for a task that can give no answer unless each trial has completed or diverged."""
        runs = self.run(trials, label)
        for run in runs:
            if run.outcome.state not in ("completed", "diverged"):
                self._lack(run.trial, run.outcome)
        return runs

    def scores(self, trials: Sequence[Trial], label: str = "Tuning") -> list[Mapping[str, float] | Run]:
        """The validation scores of trials that keep no folder unless `run` asks for them before `discard` does.

        One that diverged has none. Where the user's own code failed, the trial is given as its run.
        """
        found: list[Mapping[str, float] | Run] = []
        for trial in trials:
            if trial.key in self.ledger:
                found.append(self.ledger[trial.key])
                continue
            outcome = self.scratch.outcome(trial)
            if outcome.state != "failed" or not trainer_of(trial).runs_users_code:
                self._lack(trial, outcome)
            found.append(Run(trial, self.scratch.folder(trial)))
        return found

    def stored_run(self, trial: Trial) -> Run:
        """Its run as it is now, even in a study that could train it."""
        return Run(trial, self.folders.of([trial])[0])

    def stored_outcome(self, trial: Trial) -> Outcome:
        """How it stands now, whether it has a folder or only its validation scores."""
        folder = self.folders.find(trial)
        if folder is not None and folder.is_finished:
            return folder.outcome()
        outcome = self.scratch.outcome(trial)
        if outcome.state == "interrupted" and trial.key in self.ledger:
            scores = self.ledger[trial.key]
            return Outcome("completed" if scores else "diverged", 0, scores)
        return outcome

    def show_standings(self) -> None:
        """Say how the candidates stand, if that has changed."""

    def discard(self, trials: Sequence[Trial]) -> None:
        """Give back the disk of trials whose scores are all that is wanted."""

    def foretell(self, text: str, trials: int) -> None:
        """Say what lies ahead, once anything is trained: `text`, and how long any `trials` may take."""

    def _lack(self, trial: Trial, outcome: Outcome) -> NoReturn:
        if outcome.state == "failed":
            raise TrialFailed(f"{outcome.error}{trial.name} failed, so there is no answer")
        raise self.unfinished()

    def unfinished(self) -> Unfinished:
        return Unfinished(f"{self.root} is unfinished. To finish: {self.resume_command}")

    def command(self, overrides: Sequence[str]) -> str:
        """The command line with these overrides, and this study's config files and code."""
        flags = list(self.plan.flags)
        if any((self.root / name).exists() for name in (DEFINITIONS, secrets.NAME)) or self.plan.needs_script_folder:
            flags.append(f"{CODE_FROM}={self.shown}")
        for arguments in {tuple(trial.config["model"].get("command", ())) for trial in self.plan.trials}:
            if (spelled := command_override(arguments)) in overrides:
                others = [text for text in overrides if text not in (spelled, "model=command", "data=none")]
                return command([*flags, *others, "--", *arguments])
        return command([*flags, *overrides])

    def extend_command(self, override: str) -> str:
        return command(["extend", str(self.shown), override])

    @property
    def resume_command(self) -> str:
        return command(["resume", str(self.shown)])


def shown_path(path: Path) -> Path:
    """Relative, if it lies under the working directory and would not then be taken for a flag."""
    relative = path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
    return path if str(relative).startswith("-") else relative
