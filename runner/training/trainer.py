"""The seam between a study and whatever trains its trials. `runner.training.trainers` lists those there are."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from typing import ClassVar

from runner.training.run import Run
from runner.training.stop import Stop
from runner.training.trial import Trial


class Trainer(ABC):
    """Takes trials in their folders, and leaves an outcome in each. Code above asks what it can do, not what it is."""

    stacks: ClassVar[bool] = False  # trains many trials at once, in `loop.train`, so that tuning needs no folders
    checkpoints: ClassVar[bool] = False  # goes on after an interruption, where others start the trial anew
    saves_weights: ClassVar[bool] = False  # leaves a model that `runner.load` opens
    runs_users_code: ClassVar[bool] = True  # which may crash, write files of its own, or ignore the rate and the seed
    keeps_state: ClassVar[bool] = False  # what one trial leaves in a process's memory, the next one there may meet

    @abstractmethod
    def check(self, trial: Trial) -> None:
        """Raise `InputError` if this trial cannot be trained."""

    @abstractmethod
    def train(self, runs: Sequence[Run], stop: Stop) -> None:
        """Train one cohort, whose folders have been begun, until each run has a result or `stop` is set."""

    def check_together(self, trials: Sequence[Trial]) -> None:  # noqa: B027
        """Raise `InputError` if a study's trials differ in something that cannot reach their training."""

    def remedy(self, setting: str) -> str:
        """For a user whose code takes no notice of the rate, the seed, the schedule, the optimizer or some other."""
        return ""

    def shortens(self, trial: Trial) -> bool:
        """Whether a smaller `train.steps` gives a shorter run that finishes its own schedule."""
        return True

    def cohort_key(self, trial: Trial) -> Hashable:
        """Equal for trials that may share a cohort."""
        return trial.kind

    def capacity(self, trial: Trial, memory: int, cohorts: int = 1) -> int:
        """The most such trials in each of `cohorts` that share `memory`. Raises `InputError` if not even one fits."""
        return 1

    def most_at_once(self, trial: Trial, memory: int) -> int | None:
        """The most cohorts that `memory` holds, where that is known."""
        return None
