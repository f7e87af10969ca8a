"""Tuning trials whose scores are known or on their way, but of which none has yet been chosen or thrown away.

Trials that stack share a record with their cohort. Others need a folder to train in. Either way, the one that is chosen
is not trained again: it goes on from its snapshot, or its folder is moved into place.
"""

import json
import uuid
from collections.abc import Iterable, Sequence

from runner.records.files import SCRATCH
from runner.records.folder import Folder, Outcome
from runner.records.made import Made
from runner.records.tuning import CohortRecord, Contents
from runner.training.jobs import TuningJob
from runner.training.keepers import TuningTrial
from runner.training.run import HeadStart
from runner.training.trainers import trainer_of
from runner.training.trial import Trial


class Scratch:
    def __init__(self, made: Made) -> None:
        self.made = made
        self.path = made.root / SCRATCH
        self._records: dict[CohortRecord, Contents] = {}
        self._discarded: set[str] = set()
        files = [name.removeprefix(f"{SCRATCH}/") for name in made.files if name.rpartition("/")[0] == SCRATCH]
        self.read(CohortRecord(made.root, name) for name in sorted({file.partition(".")[0] for file in files}))

    def read(self, records: Iterable[CohortRecord]) -> None:
        for record in records:
            self._records[record] = record.contents()

    def folder(self, trial: Trial) -> Folder:
        return Folder(self.path / trial.key)

    def has_folder(self, trial: Trial) -> bool:
        """Format 2 gave one to every trial, and a trial that began in one goes on there."""
        return not trainer_of(trial).stacks or f"{SCRATCH}/{trial.key}/run.json" in self.made.files

    def outcome(self, trial: Trial) -> Outcome:
        """A trial that failed may have been tried again, in another record."""
        if self.has_folder(trial):
            return self.folder(trial).outcome()
        outcomes = [
            contents.outcomes[trial.key] for contents in self._records.values() if trial.key in contents.outcomes
        ]
        return min(outcomes, key=lambda outcome: outcome.state == "failed", default=Outcome("interrupted", 0))

    def head_start(self, trial: Trial) -> HeadStart | None:
        """The furthest snapshot of this trial. A tuner may have asked for it without its test scores."""
        if not self._records:
            return None
        keys = {trial.key} if trial.tuning else {trial.key, trial.but(tuning=True).key}
        steps = {}
        for record, contents in self._records.items():
            for key in keys & contents.steps.keys():
                steps[HeadStart(record, key)] = contents.steps[key]
        return max(steps, key=steps.__getitem__, default=None)

    def entry(self, trial: Trial) -> TuningTrial:
        """Its rivals are the same candidate's other settings, in the same replicate."""
        rivals = json.dumps({name: value for name, value in trial.tags.items() if name != "rung"}, sort_keys=True)
        return TuningTrial(trial.but(tuning=True), trial.key, rivals, self.head_start(trial))

    def job(self, entries: Sequence[TuningTrial]) -> TuningJob:
        return TuningJob(entries, CohortRecord(self.made.root, uuid.uuid4().hex[:12]))

    def promote(self, trial: Trial, target: Folder) -> None:
        """Move a finished trial's folder to `target`, unless that would move a file of somebody else's."""
        if not self.has_folder(trial):
            return
        folder = self.folder(trial)
        if folder.is_finished and not target.path.exists() and all(map(self.made.owns, folder.path.iterdir())):
            self.made.claim(trials=[target], trees=[target.out])
            folder.path.rename(target.path)

    def discard(self, trials: Sequence[Trial]) -> None:
        """Delete their folders, and each record that holds no other trial."""
        for trial in trials:
            self._discarded.add(trial.key)
            if self.has_folder(trial):
                self.made.remove_trial(self.folder(trial))
        self._remove_records()

    def tidy(self, scored: Iterable[str]) -> None:
        """Delete what is left of the trials with these keys, once the task has its answer. One that failed stays."""
        self._discarded.update(scored)
        for folder in self.made.trial_folders(SCRATCH):
            if folder.path.name in self._discarded:
                self.made.remove_trial(folder)
        self._remove_records()
        self.made.remove([self.path])

    def _remove_records(self) -> None:
        for record, contents in list(self._records.items()):
            if self._discarded >= {*contents.outcomes, *contents.steps}:
                self.made.remove(record.paths)
                del self._records[record]
