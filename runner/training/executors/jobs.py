"""A job is one cohort, as an executor hands it to a thread, a process or a Slurm task.

The worker only writes files, and the command follows the job by reading them.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock

from runner import masking
from runner.records import secrets
from runner.records.folder import Folder, Outcome
from runner.records.tuning import CohortRecord
from runner.settings import InputError
from runner.training.own.outcomes import last_words
from runner.training.run import Run
from runner.training.stacked import loop
from runner.training.stacked.keepers import RecordKeeper
from runner.training.stop import Stop
from runner.training.trainers import trainer_of
from runner.training.trial import Trial


class Names(NamedTuple):
    """As `Made.claim` takes them."""

    files: Sequence[Path] = ()
    trials: Sequence[Folder] = ()
    trees: Sequence[Path] = ()

    @property
    def folders(self) -> set[Path]:
        return {path.parent for path in self.files} | {folder.path for folder in self.trials}


class Job(ABC):
    trials: Sequence[Trial]
    needs_new_process = False  # one in which no other trial has run

    @property
    def trial(self) -> Trial:
        """Speaks for all in what they share."""
        return self.trials[0]

    def train(self, stop: Stop, most: int | None = None) -> None:
        """Train until each trial has ended or `stop` is set, `most` at a time."""
        if stop:
            return
        if self.trial.data.load().fingerprint != self.trial.fingerprint:
            raise InputError("the data changed after this command began")
        places = range(len(self.trials))
        size = most or len(places)
        self._train([places[first : first + size] for first in places[::size]], stop)

    @abstractmethod
    def _train(self, cohorts: Sequence[range], stop: Stop) -> None: ...

    @abstractmethod
    def names(self) -> Names:
        """What it may write."""

    @property
    @abstractmethod
    def has_begun(self) -> bool: ...

    @property
    @abstractmethod
    def is_finished(self) -> bool: ...

    @abstractmethod
    def outcomes(self, places: Iterable[int]) -> dict[int, Outcome]:
        """Of the trials at `places`, those that have ended."""

    @abstractmethod
    def steps_done(self, place: int) -> int: ...

    def folder(self, place: int) -> Folder | None:
        return None

    def take_blame(self, error: ChildProcessError) -> bool:
        """Its process died. If the user's code is to blame, fail the trial that it ran, and say so."""
        return False


class FolderJob(Job):
    def __init__(self, runs: Sequence[Run]) -> None:
        self.runs = runs
        self.trials = [run.trial for run in runs]

    def _train(self, cohorts: Sequence[range], stop: Stop) -> None:
        secrets.load(self.runs[0].folder.path)  # a worker or a Slurm task has only their stand-ins
        masking.notice(self.trial.config["model"])
        for run in self.runs:
            run.begin()
        with self.runs[0].folder.lock():
            for run in self.runs:
                if not (self.trial.stacks or run.folder.is_finished):
                    run.folder.empty_out()
            for places in cohorts:
                trainer_of(self.trial).train([self.runs[place] for place in places], stop)

    def names(self) -> Names:
        folders = [run.folder for run in self.runs]
        return Names(trials=folders, trees=[] if self.trial.stacks else [folder.out for folder in folders])

    @property
    def has_begun(self) -> bool:
        return self.runs[0].folder.about_path.exists()

    @property
    def is_finished(self) -> bool:
        return all(run.folder.is_finished for run in self.runs)

    def outcomes(self, places: Iterable[int]) -> dict[int, Outcome]:
        return {place: self.runs[place].outcome for place in places if self.runs[place].folder.is_finished}

    def steps_done(self, place: int) -> int:
        return self.runs[place].folder.points.steps_done()

    def folder(self, place: int) -> Folder:
        return self.runs[place].folder

    def take_blame(self, error: ChildProcessError) -> bool:
        unfinished = [run.folder for run in self.runs if not run.folder.is_finished]
        if self.trial.stacks or not (self.has_begun and unfinished):
            return False
        folder = unfinished[0]
        folder.finish(Outcome("failed", folder.outcome().step, error=f"{last_words(folder)}{error}\n"))
        return True


class TuningJob(Job):
    """Trials that stack, and keep one record between them."""

    def __init__(self, trials: Sequence[Trial], record: CohortRecord, earlier: Sequence[CohortRecord]) -> None:
        self.trials = trials
        self.record = record
        self.earlier = earlier

    def _train(self, cohorts: Sequence[range], stop: Stop) -> None:
        secrets.load(self.record.lock_path.parent)
        self.record.lock_path.parent.mkdir(exist_ok=True)
        with FileLock(self.record.lock_path, timeout=0):
            self.record.note_progress(0)
            keeper = RecordKeeper(self.trials, self.record, self.earlier)
            for places in cohorts:
                loop.train(keeper, places, stop)
            keeper.close()

    def names(self) -> Names:
        return Names(files=self.record.paths)

    @property
    def has_begun(self) -> bool:
        return self.record.progress_path.exists()

    @property
    def is_finished(self) -> bool:
        return self.record.is_finished

    def outcomes(self, places: Iterable[int]) -> dict[int, Outcome]:
        if not self.is_finished:
            return {}
        outcomes = self.record.outcomes()
        return {place: outcomes[self.trials[place].key] for place in places if self.trials[place].key in outcomes}

    def steps_done(self, place: int) -> int:
        return self.record.steps_done()
