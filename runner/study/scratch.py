"""Where tuning trials train, of which only the validation scores may be wanted.

Trials that stack share a record with their cohort, and the one that is chosen is trained again. The user's code needs a
folder to train in, which is moved into place if it is chosen.
"""

import uuid
from collections.abc import Collection, Sequence

from runner.records.files import SCRATCH
from runner.records.folder import Folder, Outcome
from runner.records.made import Made
from runner.records.tuning import CohortRecord
from runner.training.executors.jobs import TuningJob
from runner.training.run import Run
from runner.training.trial import Trial


class Scratch:
    def __init__(self, made: Made) -> None:
        self.made = made
        self.path = made.root / SCRATCH
        files = [name.removeprefix(f"{SCRATCH}/") for name in made.files if name.rpartition("/")[0] == SCRATCH]
        self._records = [CohortRecord(made.root, name) for name in sorted({file.partition(".")[0] for file in files})]
        self._earlier = list(self._records)  # left by a command that was stopped

    def run(self, trial: Trial) -> Run:
        return Run(trial, Folder(self.path / trial.key))

    def earlier_outcomes(self) -> dict[str, Outcome]:
        """Under each trial's key."""
        return {key: outcome for record in self._earlier for key, outcome in record.outcomes().items()}

    def job(self, trials: Sequence[Trial]) -> TuningJob:
        self._records.append(CohortRecord(self.made.root, uuid.uuid4().hex[:12]))
        return TuningJob(trials, self._records[-1], self._earlier)

    def promote(self, run: Run) -> None:
        """Move the trial's finished folder from here into place, unless that would move a file of somebody else's."""
        folder = self.run(run.trial).folder
        if folder.is_finished and not run.folder.path.exists() and all(map(self.made.owns, folder.path.iterdir())):
            self.made.claim(trials=[run.folder], trees=[run.folder.out])
            folder.path.rename(run.folder.path)

    def discard(self, keeping: Collection[str]) -> None:
        """Delete all but the folders of the trials with these keys. Call it once the scores are in the history."""
        for folder in self.made.trial_folders(SCRATCH):
            if folder.path.name not in keeping and folder.path.exists():
                self.made.remove_trial(folder)
        self.made.remove([*(path for record in self._records for path in record.paths), self.path])
        self._records, self._earlier = [], []
