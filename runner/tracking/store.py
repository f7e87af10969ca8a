"""An open MLflow store, and one run folder's mirror in it."""

import contextlib
import json
import time
from pathlib import Path

import numpy as np
from filelock import FileLock
from mlflow import MlflowClient
from mlflow.entities import Metric, Param, Run, RunTag, ViewType

from runner.records.files import read_json, write_json
from runner.records.plan import Job, flatten
from runner.records.points import METRICS
from runner.records.run_folder import RunFolder
from runner.settings import Array, InputError
from runner.tracking.address import sqlite_path
from runner.tracking.bulk import BulkWriter

BATCH_POINTS = 20_000  # in one transaction: short enough for other writers to get their turn
_STATUS = {"completed": "FINISHED", "diverged": "FINISHED", "failed": "FAILED", "interrupted": "KILLED"}


class Store:
    def __init__(self, uri: str, experiment: str) -> None:
        database = sqlite_path(uri)
        # Processes that create one SQLite store together crash in its migrations.
        with FileLock(f"{database}.lock") if database else contextlib.nullcontext():
            self.client = MlflowClient(uri)
            home = database.parent if database else Path("outputs").resolve()
            served = uri.startswith(("http", "databricks"))
            self.experiment_id = self._experiment(experiment, None if served else (home / "artifacts").as_uri())
        self.bulk = BulkWriter.open(database) if database else None

    def _experiment(self, name: str, artifacts: str | None) -> str:
        found = self.client.get_experiment_by_name(name)
        if found is None:
            return str(
                self.client.create_experiment(name, artifacts, {"mlflow.experimentKind": "custom_model_development"})
            )
        if found.lifecycle_stage != "active":
            raise InputError(f"the experiment {name!r} is deleted: restore it, or choose another tracking.experiment")
        return str(found.experiment_id)

    def log(self, run_id: str, points: Array, params: list[Param], tags: list[RunTag]) -> None:
        if self.bulk and len(points):
            _, from_end = np.unique(points["metric"][::-1], return_index=True)
            last = len(points) - 1 - from_end
            self.bulk.insert(run_id, np.delete(points, last))
            points = points[last]
        metrics = [Metric(METRICS[code], value, stamp, step) for step, code, value, stamp in points.tolist()]
        self.client.log_batch(run_id, metrics, params, tags, synchronous=True)


class Mirror:
    """Every step here may be repeated: a point sent twice has one timestamp, and is stored once."""

    def __init__(self, store: Store, folder: RunFolder, job: Job, tags: dict[str, str]) -> None:
        self.store, self.folder, self.job, self.tags = store, folder, job, tags
        self.note = folder.path / "mlflow.json"
        self.run_id: str | None = None
        self.sent = 0  # points
        self.is_closed = False
        self.touched = time.monotonic()

    def update(self, *, closing: bool) -> None:
        """Send one batch of points. With `closing`, or once the trial has a result, the last batch ends the run."""
        result = self.folder.result()  # read first: once there is one, all points have been written
        finished = result.outcome != "interrupted"
        self.touched = time.monotonic()
        self.run_id = self.run_id or self._open()
        if self.is_closed:
            return
        points = self.folder.points.read(self.sent, BATCH_POINTS)
        closing = (closing or finished) and len(points) < BATCH_POINTS
        tags: dict[str, str] = {"outcome": result.outcome} if closing else {}
        if closing and result.outcome != "completed":
            tags["reason"] = str(result)
        params = [] if self.sent else self._params()
        self.store.log(self.run_id, points, params, [RunTag(*tag) for tag in tags.items()])
        self.sent += len(points)
        if closing:
            for name in ("config.yaml", "run.json", "result.json", "weights.npz"):
                if (self.folder.path / name).exists():
                    self.store.client.log_artifact(self.run_id, str(self.folder.path / name))
            ended = max(self.folder.points.read(-1)["time"].tolist(), default=None)
            self.store.client.set_terminated(self.run_id, _STATUS[result.outcome], ended)
        write_json(self.note, {"run_id": self.run_id, "points": self.sent, "finished": closing and finished})
        self.is_closed = closing

    def _open(self) -> str:
        """Find the run that an earlier attempt made, or make it."""
        client, experiment = self.store.client, self.store.experiment_id
        if (note := read_json(self.note)) is None:
            write_json(self.note, {})  # from here on the run may exist, even if we never learn its id
        elif found := client.search_runs([experiment], f"tags.trial = '{self.tags['trial']}'", ViewType.ALL):
            return self._reopen(found[0], note)
        began = min(self.folder.points.read(0, 1)["time"].tolist(), default=None)
        return str(client.create_run(experiment, began, self.tags, self.job.name[:250]).info.run_id)

    def _reopen(self, run: Run, note: dict[str, int]) -> str:
        if note.get("run_id") == run.info.run_id:
            self.sent, self.is_closed = note["points"], bool(note["finished"])
        if run.info.lifecycle_stage != "active":  # the user deleted it
            self.is_closed = True
        if not self.is_closed:
            self.store.client.update_run(run.info.run_id, "RUNNING")
        return str(run.info.run_id)

    def _params(self) -> list[Param]:
        values = flatten(self.job.config) | self.job.choices
        return [Param(key, value if isinstance(value, str) else json.dumps(value)) for key, value in values.items()]
