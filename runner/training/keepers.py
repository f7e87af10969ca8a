"""Where the loop puts what a cohort's trials leave: in a folder for each, or in one record for all."""

import collections
from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple

import numpy as np

from runner.data.base import Dataset
from runner.models.base import Model
from runner.records.folder import Outcome
from runner.records.points import POINT
from runner.records.tuning import CohortRecord, Snapshot
from runner.records.weights import save_weights
from runner.settings import Array
from runner.training.cohort import Cohort, State
from runner.training.recorder import Curves
from runner.training.run import HeadStart, Run
from runner.training.trial import Trial


class Completion(NamedTuple):
    place: int  # among the keeper's trials
    column: int  # in the cohort's arrays
    outcome: Outcome


class Keeper(ABC):
    """A trial is known by its place in `trials`."""

    trials: Sequence[Trial]
    records_final_scores: ClassVar[bool]  # as the last points of the curves

    @abstractmethod
    def is_finished(self, place: int) -> bool: ...

    @abstractmethod
    def start(self, place: int) -> State | None:
        """The state to go on from, or None to begin."""

    @abstractmethod
    def curves(self, place: int) -> Curves: ...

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
    records_final_scores: ClassVar[bool] = True

    def __init__(self, runs: Sequence[Run]) -> None:
        self.runs = runs
        self.trials = [run.trial for run in runs]
        self._snapshots = _read_snapshots(run.head_start for run in runs)

    def is_finished(self, place: int) -> bool:
        return self.runs[place].folder.is_finished

    def start(self, place: int) -> State | None:
        run = self.runs[place]
        state = run.folder.checkpoint()
        if state is None and run.head_start in self._snapshots:
            snapshot = self._snapshots[run.head_start]
            if len(snapshot.points):
                run.folder.points.append(snapshot.points, snapshot.names)
            return snapshot.state
        return state

    def curves(self, place: int) -> Curves:
        return self.runs[place].folder.points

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
            seconds = outcome.seconds
            if run.head_start in self._snapshots:
                seconds += self._snapshots[run.head_start].seconds
            warnings = model.doubts(outcome.scores)
            run.folder.finish(replace(outcome, warnings=warnings, seconds=seconds, baseline=baselines.get(data, {})))


@dataclass(frozen=True)
class TuningTrial:
    """A trial of which only the validation scores are wanted, unless it turns out to be the best of its rivals."""

    trial: Trial  # marked as `tuning`, so that it never sees the test rows
    key: str  # of the trial as the task asked for it
    rivals: Hashable  # equal for trials of which only one will be chosen
    head_start: HeadStart | None = None


class RecordKeeper(Keeper):
    """Holds all in memory between checkpoints. Of rivals that complete, only the best keeps a snapshot."""

    records_final_scores: ClassVar[bool] = False  # one that is chosen gets them in its folder

    def __init__(self, entries: Sequence[TuningTrial], record: CohortRecord) -> None:
        self.entries = entries
        self.record = record
        self.trials = [entry.trial for entry in entries]
        earlier = _read_snapshots(entry.head_start for entry in entries)
        self._snapshots = {entry.key: earlier[entry.head_start] for entry in entries if entry.head_start in earlier}
        self._snapshots |= record.snapshots({entry.key for entry in entries})  # a task that Slurm requeued has these
        self._outcomes = record.contents().outcomes
        self._curves: dict[int, _HeldCurves] = {}

    def is_finished(self, place: int) -> bool:
        return self.entries[place].key in self._outcomes

    def start(self, place: int) -> State | None:
        self._curves[place] = _HeldCurves()
        snapshot = self._snapshots.get(self.entries[place].key)
        if snapshot is None:
            return None
        self._curves[place].append(snapshot.points, snapshot.names, replays=False)
        return snapshot.state

    def curves(self, place: int) -> Curves:
        return self._curves[place]

    def note_progress(self, steps: int) -> None:
        self.record.note_progress(steps)

    def save_checkpoints(self, states: Mapping[int, State]) -> None:
        for place, state in states.items():
            self._take_snapshot(place, state, seconds=0.0)
        self.record.save(self._outcomes, self._snapshots, is_final=False)

    def diverge(self, place: int, step: int) -> None:
        self._end(place, Outcome("diverged", step))

    def fail(self, place: int, error: str) -> None:
        """It keeps its snapshot, since `resume` tries it again."""
        self._outcomes[self.entries[place].key] = Outcome("failed", 0, error=error)

    def complete(self, cohort: Cohort, completions: Sequence[Completion]) -> None:
        metric = cohort.trial.metrics[0]
        losses = {each.place: metric.sign * each.outcome.scores[metric.val] for each in completions}
        least = collections.defaultdict[Hashable, float](lambda: np.inf)
        for place, loss in losses.items():
            rivals = self.entries[place].rivals
            least[rivals] = min(least[rivals], loss)
        states = cohort.states()
        for place, column, outcome in completions:
            self._end(place, outcome)
            if losses[place] == least[self.entries[place].rivals]:
                self._take_snapshot(place, states[column], outcome.seconds)

    def close(self) -> None:
        """Write the record, if every trial has ended."""
        if len(self._outcomes) == len({entry.key for entry in self.entries}):
            self.record.save(self._outcomes, self._snapshots, is_final=True)

    def _end(self, place: int, outcome: Outcome) -> None:
        key = self.entries[place].key
        self._outcomes[key] = outcome
        self._snapshots.pop(key, None)

    def _take_snapshot(self, place: int, state: State, seconds: float) -> None:
        curves = self._curves[place]
        points = np.concatenate(curves.pieces, dtype=POINT)
        self._snapshots[self.entries[place].key] = Snapshot(state, points, curves.names, seconds)


class _HeldCurves:
    """Every loop names its metrics in the same order, so the longest list of names serves all the points."""

    def __init__(self) -> None:
        self.pieces = [np.empty(0, POINT)]
        self.names: list[str] = []

    def append(self, points: Array, names: Sequence[str], *, replays: bool) -> None:
        self.pieces.append(points.copy())
        self.names = max(self.names, list(names), key=len)


def _read_snapshots(head_starts: Iterable[HeadStart | None]) -> dict[HeadStart | None, Snapshot]:
    """Those that can be read. Each record is opened once."""
    keys = collections.defaultdict[CohortRecord, set[str]](set)
    for head_start in filter(None, head_starts):
        keys[head_start.record].add(head_start.key)
    found: dict[HeadStart | None, Snapshot] = {}
    for record, wanted in keys.items():
        for key, snapshot in record.snapshots(wanted).items():
            found[HeadStart(record, key)] = snapshot
    return found


def _baseline(model: Model, data: Dataset) -> dict[str, float]:
    return {f"test/{name}": score for name, score in model.baseline(data, data.test).items()}
