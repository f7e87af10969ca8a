"""One trial's folder: the record that MLflow, the reports and `resume` all read."""

import contextlib
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
from filelock import BaseFileLock, FileLock, Timeout

from runner.records import format_1
from runner.records.files import SCRATCH, read_arrays, read_json, replacing, storing, write_arrays, write_json
from runner.records.points import Points
from runner.settings import Array


@dataclass(frozen=True)
class Outcome:
    state: Literal["completed", "diverged", "failed", "interrupted"]
    step: int  # the last one taken
    scores: dict[str, float] = field(default_factory=dict)
    error: str = ""  # a failure's traceback
    warnings: list[str] = field(default_factory=list)  # about the scores
    seconds: float = field(default=0.0, compare=False)  # its share of its cohort's time, since the last resume
    baseline: dict[str, float] = field(default_factory=dict, compare=False)  # the trivial model's test scores

    def __str__(self) -> str:
        if self.state == "failed":
            return f"failed: {self.error.strip().splitlines()[-1]}"
        return f"{self.state} at step {self.step}"


class About(NamedTuple):
    trial: dict[str, Any]  # as plain data
    provenance: dict[str, str]


class Folder:
    def __init__(self, path: Path) -> None:
        self.path, self.points = path, Points(path)
        self.about_path, self.result_path = path / "run.json", path / "result.json"
        self.weights_path, self.checkpoint_path = path / "weights.npz", path / "checkpoint.npz"
        self.rows_path = path / "rows.npz"

    def begin(self, trial: Mapping[str, Any], provenance: Mapping[str, str]) -> None:
        """Write whose folder this is. Each call starts a new attempt, which MLflow holds in place of any earlier."""
        import yaml  # here, so that the GPU benchmark runs without it

        dumper = getattr(yaml, "CSafeDumper", yaml.SafeDumper)  # ten times as fast, where PyYAML was built with it
        with storing(self.path):
            self.path.mkdir(exist_ok=True)
        with replacing(self.path / "config.yaml") as file:
            yaml.dump(trial["config"], file, dumper, encoding="utf-8", allow_unicode=True, sort_keys=False)
        write_json(self.about_path, {"trial": trial, "provenance": {**provenance, "attempt": f"{time.time_ns():x}"}})

    def about(self) -> About | None:
        """The trial and its provenance, once it has begun."""
        content = read_json(self.about_path)
        return None if content is None else About(**(format_1.about(content) if "job" in content else content))

    def lock(self) -> BaseFileLock:
        """Held while a cohort that starts with this trial trains."""
        return FileLock(self.path / ".training.lock", timeout=0)

    @property
    def is_training(self) -> bool:
        return is_held(Path(self.lock().lock_file))

    def save_checkpoint(self, state: Mapping[str, Array]) -> None:
        self.points.sync()  # a checkpoint must never be ahead of the curves
        write_arrays(self.checkpoint_path, state, {"points": len(self.points)})

    def checkpoint(self) -> dict[str, Array] | None:
        return read_arrays(self.checkpoint_path)[0] if self.checkpoint_path.exists() else None

    def save_rows(self, rows: Array, units: Array, scores: Mapping[str, Array]) -> None:
        """Each test row's number in the source, its group's or else its own again, and its value of each score."""
        numbers = {"rows": rows.astype(np.uint32), "units": units.astype(np.uint32)}
        write_arrays(self.rows_path, numbers | {name: x.astype(np.float32) for name, x in scores.items()}, {})

    def rows(self) -> dict[str, Array]:
        return read_arrays(self.rows_path)[0] if self.rows_path.exists() else {}

    def finish(self, outcome: Outcome) -> None:
        """A trial that failed keeps its checkpoint, since `resume` tries it again."""
        self.points.sync()
        content = {"outcome": outcome.state, **vars(outcome), "points": len(self.points)}
        write_json(self.result_path, {key: value for key, value in content.items() if key != "state"})
        if outcome.state != "failed":
            self.checkpoint_path.unlink(missing_ok=True)

    @property
    def is_finished(self) -> bool:
        return self.result_path.exists()

    def outcome(self) -> Outcome:
        """How the trial ended. One that has not is interrupted, whether or not it ever began."""
        if (content := read_json(self.result_path)) is None:
            return Outcome("interrupted", max(self.points.steps_done() - 1, 0))
        content.pop("points", None)
        return Outcome(content.pop("outcome"), **content)


def trial_folders(root: Path) -> list[Folder]:
    """The folders under a study's `root` that a trial may have: its own for a single run, and the numbered ones."""
    numbered = sorted((path for path in root.iterdir() if path.name.isdecimal()), key=lambda path: int(path.name))
    return [Folder(path) for path in (root, *numbered) if path.is_dir()]


def scratch_folders(root: Path) -> list[Folder]:
    return [Folder(path) for path in root.glob(f"{SCRATCH}/*")]


def is_held(lock: Path) -> bool:
    try:
        with FileLock(lock, timeout=0) if lock.exists() else contextlib.nullcontext():
            return False
    except Timeout:
        return True
