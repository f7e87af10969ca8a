"""Where the loop puts what a cohort's trials leave: in a folder for each, or in one record for all."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from runner import masking
from runner.data.base import Dataset
from runner.models.base import Model
from runner.records.folder import Outcome
from runner.records.points import Points
from runner.records.tuning import CohortRecord
from runner.records.weights import save_weights
from runner.training.run import Run
from runner.training.stacked.cohort import Cohort, State
from runner.training.trial import Trial


class Completion(NamedTuple):
    place: int  # among the keeper's trials
    column: int  # in the cohort's arrays
    outcome: Outcome


class Keeper(ABC):
    """A trial is known by its place in `trials`."""

    trials: Sequence[Trial]

    @abstractmethod
    def is_finished(self, place: int) -> bool: ...

    @abstractmethod
    def start(self, place: int) -> State | None:
        """The state to go on from, or None to begin."""

    @abstractmethod
    def curves(self, places: Sequence[int]) -> list[Points]:
        """One for each, or none if they are not kept."""

    @abstractmethod
    def note_progress(self, steps: int) -> None: ...

    @abstractmethod
    def save_checkpoints(self, states: Mapping[int, State]) -> None: ...

    @abstractmethod
    def diverge(self, place: int, step: int) -> None: ...

    @abstractmethod
    def fail(self, place: int, error: str) -> None: ...

    @abstractmethod
    def complete(self, cohort: Cohort, completions: Sequence[Completion]) -> None: ...


class FolderKeeper(Keeper):
    def __init__(self, runs: Sequence[Run]) -> None:
        self.runs = runs
        self.trials = [run.trial for run in runs]

    def is_finished(self, place: int) -> bool:
        return self.runs[place].folder.is_finished

    def start(self, place: int) -> State | None:
        return self.runs[place].folder.checkpoint()

    def curves(self, places: Sequence[int]) -> list[Points]:
        return [self.runs[place].folder.points for place in places]

    def note_progress(self, steps: int) -> None:
        """The curves show it."""

    def save_checkpoints(self, states: Mapping[int, State]) -> None:
        for place, state in states.items():
            self.runs[place].folder.save_checkpoint(state)

    def diverge(self, place: int, step: int) -> None:
        self.runs[place].folder.finish(Outcome("diverged", step))

    def fail(self, place: int, error: str) -> None:
        folder = self.runs[place].folder
        folder.finish(Outcome("failed", folder.outcome().step, error=error))

    def complete(self, cohort: Cohort, completions: Sequence[Completion]) -> None:
        model = cohort.trial.model
        weights = {name: cohort.backend.host(values) for name, values in cohort.kept.items()}
        baselines = {data: _baseline(model, data) for data in set(cohort.datasets) if not cohort.trial.tuning}
        for place, column, outcome in completions:
            run, data = self.runs[place], cohort.datasets[column]
            own_weights = {name: values[column] for name, values in weights.items()}
            save_weights(run.folder.weights_path, model, data.encoding, own_weights)
            if run.trial.data.replicate is not None:
                run.folder.save_rows(data.rows.test, data.units, cohort.scorer.test_rows[column])
            warnings = model.doubts(outcome.scores)
            run.folder.finish(replace(outcome, warnings=warnings, baseline=baselines.get(data, {})))


class RecordKeeper(Keeper):
    """Keeps only outcomes and checkpoints. `earlier` records may hold checkpoints of the same trials."""

    def __init__(self, trials: Sequence[Trial], record: CohortRecord, earlier: Sequence[CohortRecord]) -> None:
        self.trials = trials
        self.record = record
        self._keys = [trial.key for trial in trials]
        self._outcomes = record.outcomes()  # a task that Slurm requeued has some
        found = [item for each in (*earlier, record) for item in each.states(set(self._keys)).items()]
        self._states = dict(sorted(found, key=lambda item: int(item[1]["step"])))

    def is_finished(self, place: int) -> bool:
        return self._keys[place] in self._outcomes

    def start(self, place: int) -> State | None:
        return self._states.get(self._keys[place])

    def curves(self, places: Sequence[int]) -> list[Points]:
        return []

    def note_progress(self, steps: int) -> None:
        self.record.note_progress(steps)

    def save_checkpoints(self, states: Mapping[int, State]) -> None:
        self._states |= {self._keys[place]: state for place, state in states.items()}
        self.record.save(self._outcomes, self._states)

    def diverge(self, place: int, step: int) -> None:
        self._end(place, Outcome("diverged", step))

    def fail(self, place: int, error: str) -> None:
        self._end(place, Outcome("failed", 0, error=masking.mask(error)))

    def complete(self, cohort: Cohort, completions: Sequence[Completion]) -> None:
        for place, _, outcome in completions:
            self._end(place, outcome)

    def close(self) -> None:
        """Write the record, if every trial has ended."""
        if self._outcomes.keys() >= set(self._keys):
            self.record.save(self._outcomes, {})

    def _end(self, place: int, outcome: Outcome) -> None:
        self._outcomes[self._keys[place]] = outcome
        self._states.pop(self._keys[place], None)


def _baseline(model: Model, data: Dataset) -> dict[str, float]:
    return {f"test/{name}": score for name, score in model.baseline(data, data.test).items()}
