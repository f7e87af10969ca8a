"""One record for a whole cohort of tuning trials, which would cost more in folders than in arithmetic."""

import contextlib
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeAlias

import numpy as np

from runner.records.files import SCRATCH, Damaged, read_arrays, storing, write_arrays
from runner.records.folder import Outcome
from runner.settings import Array

Layout: TypeAlias = Mapping[str, tuple[str, tuple[int, ...]]]  # each array's dtype and shape, in order


@dataclass(frozen=True)
class Snapshot:
    """A trial in mid-run, or just before its final scores: enough to go on from, in a folder or in another cohort."""

    state: dict[str, Array]
    points: Array
    names: list[str]  # of the points' metrics
    seconds: float


@dataclass(frozen=True)
class Contents:
    """What a record holds, under each trial's key."""

    outcomes: dict[str, Outcome] = field(default_factory=dict)
    steps: dict[str, int] = field(default_factory=dict)  # of the trials that have a snapshot


@dataclass(frozen=True)
class CohortRecord:
    """A record that is damaged counts as empty, and its trials are trained again."""

    root: Path
    name: str

    @property
    def result_path(self) -> Path:
        return self.root / SCRATCH / f"{self.name}.npz"

    @property
    def checkpoint_path(self) -> Path:
        return self.result_path.with_suffix(".checkpoint.npz")

    @property
    def lock_path(self) -> Path:
        return self.result_path.with_suffix(".lock")

    @property
    def progress_path(self) -> Path:
        return self.result_path.with_suffix(".steps")

    @property
    def paths(self) -> list[Path]:
        return [self.result_path, self.checkpoint_path, self.lock_path, self.progress_path]

    @property
    def is_finished(self) -> bool:
        return self.result_path.exists()

    def save(self, outcomes: Mapping[str, Outcome], snapshots: Mapping[str, Snapshot], *, is_final: bool) -> None:
        arrays, described = {}, {}
        for key, snapshot in snapshots.items():
            arrays[f"{key}/points"] = snapshot.points
            arrays[f"{key}/state"], layout = _packed(snapshot.state)
            step = int(snapshot.state["step"])
            described[key] = {"step": step, "layout": layout, "names": snapshot.names, "seconds": snapshot.seconds}
        about = {"outcomes": {key: vars(outcome) for key, outcome in outcomes.items()}, "snapshots": described}
        is_costly = not is_final or self.checkpoint_path.exists()  # or else it is not worth waiting for the disk
        write_arrays(self.result_path if is_final else self.checkpoint_path, arrays, about, synced=is_costly)
        if is_final:
            self.checkpoint_path.unlink(missing_ok=True)

    def contents(self) -> Contents:
        try:
            _, about = read_arrays(self._latest, is_wanted=lambda name: False)
        except Damaged:
            return Contents()
        outcomes = {key: Outcome(**outcome) for key, outcome in about["outcomes"].items()}
        return Contents(outcomes, {key: snapshot["step"] for key, snapshot in about["snapshots"].items()})

    def snapshots(self, keys: Collection[str]) -> dict[str, Snapshot]:
        try:
            arrays, about = read_arrays(self._latest, is_wanted=lambda name: name.partition("/")[0] in keys)
        except Damaged:
            return {}
        found = {}
        for key, described in about["snapshots"].items():
            if key in keys:
                state = _unpacked(arrays[f"{key}/state"], described["layout"])
                found[key] = Snapshot(state, arrays[f"{key}/points"], described["names"], described["seconds"])
        return found

    def note_progress(self, steps: int) -> None:
        with storing(self.progress_path):
            self.progress_path.write_text(str(steps))

    def steps_done(self) -> int:
        with contextlib.suppress(FileNotFoundError, ValueError):  # it may be in the middle of being written
            return int(self.progress_path.read_text())
        return 0

    @property
    def _latest(self) -> Path:
        return self.result_path if self.is_finished else self.checkpoint_path


def _packed(state: Mapping[str, Array]) -> tuple[Array, Layout]:
    """As one array of bytes, since each entry of an archive costs more than a small array does."""
    layout = {name: (values.dtype.str, values.shape) for name, values in state.items()}
    return np.concatenate([values.ravel().view(np.uint8) for values in state.values()]), layout


def _unpacked(packed: Array, layout: Layout) -> dict[str, Array]:
    state, offset = {}, 0
    for name, (dtype, shape) in layout.items():
        state[name] = np.ndarray(shape, dtype, packed, offset).copy()
        offset += state[name].nbytes
    return state
