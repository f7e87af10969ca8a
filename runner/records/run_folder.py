"""One trial's folder: the record that MLflow, the reports and `resume` all read."""

import contextlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import yaml
from filelock import BaseFileLock, FileLock, Timeout

from runner.records.files import read_arrays, read_json, replacing, write_arrays, write_json
from runner.records.plan import Job
from runner.records.points import Points
from runner.settings import Array


@dataclass(frozen=True)
class Result:
    outcome: Literal["completed", "diverged", "failed", "interrupted"]
    step: int  # the last one taken
    scores: dict[str, float] = field(default_factory=dict)
    error: str = ""  # a failure's traceback

    def __str__(self) -> str:
        if self.outcome == "failed":
            return f"failed: {self.error.strip().splitlines()[-1]}"
        return f"{self.outcome} at step {self.step}"


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.points = Points(path / "points.bin")
        self.weights = path / "weights.npz"
        self._checkpoint = path / "checkpoint.npz"

    def begin(self, job: Job, provenance: Mapping[str, str]) -> None:
        """Write what the trial is, unless an earlier attempt has."""
        if self.about() is None:
            self.path.mkdir(exist_ok=True)
            with replacing(self.path / "config.yaml") as file:
                yaml.safe_dump(job.config, file, encoding="utf-8", allow_unicode=True, sort_keys=False)
            write_json(self.path / "run.json", {"job": vars(job), "provenance": provenance})

    def about(self) -> tuple[Job, dict[str, Any]] | None:
        """The job and its provenance, once the trial has begun."""
        content = read_json(self.path / "run.json")
        return None if content is None else (Job(**content["job"]), content["provenance"])

    def lock(self) -> BaseFileLock:
        """Held while a cohort that starts with this trial trains."""
        return FileLock(self.path / ".training.lock", timeout=0)

    def is_training(self) -> bool:
        lock = self.lock()
        try:
            with lock if Path(lock.lock_file).exists() else contextlib.nullcontext():
                return False
        except Timeout:
            return True

    def save_checkpoint(self, state: Mapping[str, Array]) -> None:
        self.points.sync()  # a checkpoint must never be ahead of the curves
        write_arrays(self._checkpoint, state, {})

    def checkpoint(self) -> dict[str, Array] | None:
        return read_arrays(self._checkpoint)[0] if self._checkpoint.exists() else None

    def finish(self, result: Result) -> None:
        self.points.sync()
        write_json(self.path / "result.json", vars(result))
        self._checkpoint.unlink(missing_ok=True)

    @property
    def is_finished(self) -> bool:
        return (self.path / "result.json").exists()

    def result(self) -> Result:
        """How the trial ended. One that has not is interrupted, whether or not it ever began."""
        content = read_json(self.path / "result.json")
        return Result("interrupted", max(self.points.steps_done() - 1, 0)) if content is None else Result(**content)
