"""The bulk path stores what MLflow's own `log_batch` does."""

import contextlib
import shutil
import sqlite3

import numpy as np
import pytest

from runner.records.points import POINT
from runner.settings import InputError
from runner.tracking.bulk import BulkWriter
from runner.tracking.store import Batch, Store


@pytest.fixture
def store(project):
    return Store(project.uri, "runner")


def test_the_bulk_path_equals_log_batch(store):
    points = np.zeros(1200, POINT)
    points["step"], points["metric"], points["time"] = np.arange(1200) // 2, np.arange(1200) % 2, 1700000000000
    points["value"] = np.random.default_rng(0).standard_normal(1200).astype(np.float32)
    points["value"][[3, 10, 11, 500, 599, 1199]] = np.nan, np.inf, -np.inf, 5e-324, np.inf, np.nan
    assert store.bulk is not None, "this MLflow's schema should be recognised"
    seen = []
    for bulk in (store.bulk, None):
        store.bulk = bulk
        run_id = store.client.create_run(store.experiment_id).info.run_id
        for part in (points[:600], points[:0], points[400:], points[:100]):  # with replays
            store.log([Batch(run_id, part, ["lr", "train/loss"], {}, {})])
        histories = [store.client.get_metric_history(run_id, key) for key in ("lr", "train/loss")]
        summary = store.client.get_run(run_id).data.metrics
        seen.append(([sorted((p.step, p.timestamp, repr(p.value)) for p in h) for h in histories], repr(summary)))
    assert seen[0] == seen[1]
    assert [len(history) for history in seen[0][0]] == [600, 600]


def test_the_bulk_path_steps_aside_for_another_schema(empty_store, tmp_path):
    database = shutil.copy(empty_store, tmp_path / "newer.db")
    with contextlib.closing(sqlite3.connect(database)) as connection:
        connection.execute("ALTER TABLE metrics ADD COLUMN unit TEXT")
    assert BulkWriter.open(database) is None


def test_a_deleted_experiment_is_refused(store, project):
    store.client.delete_experiment(store.experiment_id)
    with pytest.raises(InputError, match="is deleted"):
        Store(project.uri, "runner")
