"""An open MLflow store."""

import contextlib
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from filelock import FileLock
from mlflow import MlflowClient
from mlflow.entities import Metric, Param, RunTag

from runner.settings import Array, InputError
from runner.tracking.address import is_served, sqlite_path
from runner.tracking.bulk import BulkWriter


class Batch(NamedTuple):
    run_id: str
    points: Array
    names: Sequence[str]  # of the points' metrics
    params: dict[str, str]
    tags: dict[str, str]


class Store:
    def __init__(self, uri: str, experiment: str) -> None:
        database = sqlite_path(uri)
        # Processes that create one SQLite store together crash in its migrations.
        with FileLock(f"{database}.lock") if database else contextlib.nullcontext():
            self.client = MlflowClient(uri)
            home = database.parent if database else Path("outputs").resolve()
            served = is_served(uri)
            self.experiment_id = self._experiment(experiment, None if served else (home / "artifacts").as_uri())
        self.bulk = BulkWriter.open(database) if database else None

    @property
    def batch_points(self) -> int:
        """About a second's worth, so that other writers get their turn."""
        return 150_000 if self.bulk else 5_000

    def log(self, batches: Sequence[Batch]) -> None:
        """Store the batches. A point that is already there, with the same timestamp, stays single."""
        if self.bulk:  # each metric's latest point goes through MLflow, which keeps a summary of those
            self.bulk.insert([(b.run_id, np.delete(b.points, _latest(b.points)), b.names) for b in batches])
        for run_id, points, names, params, tags in batches:
            rest = points[_latest(points)] if self.bulk else points
            self.client.log_batch(
                run_id,
                [Metric(names[code], value, stamp, step) for step, code, value, stamp in rest.tolist()],
                [Param(*item) for item in params.items()],
                [RunTag(*item) for item in tags.items()],
                synchronous=True,
            )

    def _experiment(self, name: str, artifacts: str | None) -> str:
        found = self.client.get_experiment_by_name(name)
        if found is None:
            tags = {"mlflow.experimentKind": "custom_model_development"}
            return str(self.client.create_experiment(name, artifacts, tags))
        if found.lifecycle_stage != "active":
            raise InputError(f"the experiment {name!r} is deleted: restore it, or choose another tracking.experiment")
        return str(found.experiment_id)


def _latest(points: Array) -> Array:
    _, from_end = np.unique(points["metric"][::-1], return_index=True)
    return np.asarray(len(points) - 1 - from_end)
