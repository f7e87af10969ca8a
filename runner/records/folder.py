"""One trial's folder: the record that MLflow, the reports and `resume` all read.

config.yaml     the resolved config, for people
run.json        the trial, and its provenance
points.bin      every logged value, with the names in metrics.json
checkpoint.npz  while it is unfinished: `step`, `weights/NAME`, `optimizer/NAME/SLOT`, `model/NAME`, `best/NAME` and
                the `history` of scores. There is no random state, since that follows from the seed and the step
weights.npz     once it has completed
rows.npz        in a replicate, the scores of each test row
result.json     written last: without it a trial is unfinished
"""

import fcntl
import os
import shutil
import time
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
from filelock import BaseFileLock, FileLock

from runner import masking
from runner.migrations import trials as migrated
from runner.records.files import Damaged, read_arrays, read_json, replacing, storing, sync, write_arrays, write_json
from runner.records.points import Points
from runner.settings import Array

# Waiting for the disk takes longer than a cheap trial does, and `resume` trains one that a power cut damaged again.
COSTLY_SECONDS = 1.0
OUTPUT = "output.log"  # of a command
RATES = "schedule.csv"  # that a command is given
FILES = (  # The result comes last, since it says which of the others are ours.
    *("config.yaml", "run.json", "points.bin", "metrics.json", "checkpoint.npz", "weights.npz", "rows.npz"),
    *(OUTPUT, RATES, ".training.lock", "result.json"),
)


@dataclass(frozen=True)
class Outcome:
    state: Literal["completed", "diverged", "failed", "interrupted"]
    step: int  # the last one taken
    scores: dict[str, float] = field(default_factory=dict)
    error: str = ""  # a failure's traceback
    warnings: list[str] = field(default_factory=list)  # about the scores
    seconds: float = field(default=0.0, compare=False)  # its share of its cohort's time, since the last resume
    baseline: dict[str, float] = field(default_factory=dict, compare=False)  # the trivial model's test scores
    # Of a failure. input: the user must change something, as the error's first line says. unscored: a script gave no
    # score, or its last one too early, as one that seldom evaluates does in a short run.
    cause: Literal["", "input", "unscored"] = ""
    origin: str = field(default="", compare=False)  # of a script's score: the line or the file
    startup_seconds: float | None = field(default=None, compare=False)  # those of a script's that no step took

    def __str__(self) -> str:
        if self.state == "failed":
            return f"failed: {self.error.strip().splitlines()[0 if self.cause == 'input' else -1]}"
        return f"{self.state} at step {self.step}"


class About(NamedTuple):
    trial: dict[str, Any]  # as plain data
    provenance: dict[str, str]


class Folder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.points = Points(path)
        self.about_path = path / "run.json"
        self.result_path = path / "result.json"
        self.weights_path = path / "weights.npz"
        self.checkpoint_path = path / "checkpoint.npz"
        self.rows_path = path / "rows.npz"
        self.out = path / "out"  # for the user's code to fill

    @property
    def paths(self) -> list[Path]:
        """Every file that training may write here."""
        return [self.path / name for name in FILES]

    def files(self) -> Collection[str]:
        """The names that are ours. Once the trial has ended, those that it left unused are free for anybody."""
        try:
            result = read_json(self.result_path)
        except Damaged:
            return FILES
        return FILES if result is None else list(result.get("files", ()))

    def empty_out(self) -> None:
        """No attempt may find what an earlier one left."""
        with storing(self.out):
            if self.out.exists():
                shutil.rmtree(self.out)
            self.out.mkdir()

    def begin(self, trial: Mapping[str, Any], provenance: Mapping[str, str]) -> None:
        """Write whose folder this is. Each call starts a new attempt, which MLflow holds in place of any earlier."""
        import yaml  # here, so that the GPU benchmark runs without it

        dumper = getattr(yaml, "CSafeDumper", yaml.SafeDumper)  # ten times as fast, where PyYAML was built with it
        with storing(self.path):
            self.path.mkdir(parents=True, exist_ok=True)
        with replacing(self.path / "config.yaml", synced=False) as file:
            yaml.dump(trial["config"], file, dumper, encoding="utf-8", allow_unicode=True, sort_keys=False)
        provenance = {**provenance, "attempt": f"{time.time_ns():x}"}
        write_json(self.about_path, {"trial": trial, "provenance": provenance}, synced=False)

    def about(self) -> About | None:
        """The trial and its provenance, once it has begun."""
        content = read_json(self.about_path)
        if content is None:
            return None
        return About(**migrated.about(content))

    def lock(self) -> BaseFileLock:
        """Held while a cohort that starts with this trial trains."""
        return FileLock(self.path / ".training.lock", timeout=0)

    def save_checkpoint(self, state: Mapping[str, Array]) -> None:
        self._sync()  # a checkpoint must never be ahead of the curves
        write_arrays(self.checkpoint_path, state, {"points": len(self.points)})

    def checkpoint(self) -> dict[str, Array] | None:
        return read_arrays(self.checkpoint_path)[0] if self.checkpoint_path.exists() else None

    def save_rows(self, rows: Array, units: Array, scores: Mapping[str, Array]) -> None:
        """Each test row's number in the source, its group's or else its own again, and its value of each score."""
        numbers = {"rows": rows.astype(np.uint32), "units": units.astype(np.uint32)}
        write_arrays(self.rows_path, numbers | {name: _narrowed(x) for name, x in scores.items()}, {}, synced=False)

    def rows(self, is_wanted: Callable[[str], bool] = lambda name: True) -> dict[str, Array]:
        return read_arrays(self.rows_path, is_wanted)[0] if self.rows_path.exists() else {}

    def finish(self, outcome: Outcome) -> None:
        """A trial that failed keeps its checkpoint, since `resume` tries it again."""
        is_costly = outcome.seconds > COSTLY_SECONDS or self.checkpoint_path.exists()
        if is_costly:
            self._sync()
        left = {*os.listdir(self.path), self.result_path.name}  # noqa: PTH208
        files = [name for name in FILES if name in left]
        content = {"outcome": outcome.state, **vars(outcome), "points": len(self.points), "files": files}
        if outcome.error:
            content["error"] = masking.mask(outcome.error)
        write_json(self.result_path, {key: value for key, value in content.items() if key != "state"}, synced=is_costly)
        if outcome.state != "failed":
            self.checkpoint_path.unlink(missing_ok=True)

    def _sync(self) -> None:
        for path in (self.about_path, self.points.names_path, self.points.path, self.weights_path, self.rows_path):
            if path.exists():
                with storing(path):
                    sync(path)

    @property
    def is_finished(self) -> bool:
        return self.result_path.exists()

    def outcome(self) -> Outcome:
        """How the trial ended. One that has not is interrupted, whether or not it ever began."""
        if (content := read_json(self.result_path)) is None:
            return Outcome("interrupted", max(self.points.steps_done() - 1, 0))
        content = {key: value for key, value in content.items() if key not in ("points", "files")}
        return Outcome(content.pop("outcome"), **content)


def numbered_folders(root: Path) -> list[Folder]:
    """The places under a study's `root` where a trial may lie, whoever made them: the root too, for a single run."""
    numbered = sorted((path for path in root.iterdir() if path.name.isdecimal()), key=lambda path: int(path.name))
    return [Folder(path) for path in (root, *numbered) if path.is_dir()]


def _narrowed(scores: Array) -> Array:
    """As float32, unless they are too large or too small for that."""
    return scores.astype(np.float32) if 1e-30 < float(np.abs(scores).max(initial=0)) < 1e30 else scores


def is_held(lock: Path) -> bool:
    """Whether a process holds this lock. It is only read, since it may be in somebody else's folder."""
    try:
        with lock.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False
