"""A study that answers from disk alone."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from runner.overrides import CODE_FROM, command, command_override
from runner.records import secrets
from runner.records.made import Made
from runner.settings import InputError, TrialFailed
from runner.study.folders import TrialFolders
from runner.study.plan import DEFINITIONS, Plan
from runner.training.run import Run
from runner.training.trial import Trial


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

    def runs(self, trials: Sequence[Trial]) -> list[Run]:
        """Each trial in its folder, however far it has come."""
        return [Run(trial, folder) for trial, folder in zip(trials, self.folders.of(trials), strict=True)]

    def answered(self, runs: Sequence[Run]) -> Sequence[Run]:
        """For a task that can give no answer unless each of them has completed or diverged."""
        for run in runs:
            if run.outcome.state == "failed":
                raise TrialFailed(f"{run.outcome.error}{run.trial.name} failed, so there is no answer")
            if run.outcome.state == "interrupted":
                raise self.unfinished()
        return runs

    def unfinished(self) -> InputError:
        return InputError(f"{self.root} is unfinished. To finish: {self.resume_command}")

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
