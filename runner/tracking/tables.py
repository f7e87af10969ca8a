"""Writes runs straight into the tables of an SQLite or PostgreSQL store, without importing MLflow."""

import itertools
import os
import shutil
import sys
import time
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np

from runner.tracking import edits, model
from runner.tracking.address import file_path
from runner.tracking.database import COLUMNS, ROWS, Database, placeholders
from runner.tracking.labels import NAME
from runner.tracking.store import ExperimentClosed, Known, Update

_NEW_RUN = {
    "source_type": "UNKNOWN",
    "source_name": "",
    "entry_point_name": "",
    "user_id": "unknown",
    "source_version": "",
    "lifecycle_stage": "active",
    "status": "RUNNING",
    "end_time": None,
    "deleted_time": None,
}
_READY = 2  # a logged model's status
_REPLACE = "ON CONFLICT (key, experiment_id) DO UPDATE SET value = excluded.value"
_IF_LATER = """ON CONFLICT (key, run_uuid) DO UPDATE
    SET (value, timestamp, step, is_nan) = (excluded.value, excluded.timestamp, excluded.step, excluded.is_nan)
    WHERE (excluded.step, excluded.timestamp, excluded.value)
        > (latest_metrics.step, latest_metrics.timestamp, latest_metrics.value)"""
_POINTS = f"""INSERT INTO metrics ({", ".join(COLUMNS["metrics"])})
    SELECT ?, column1, column2, column3, column4, ? FROM {{}} WHERE true ON CONFLICT DO NOTHING"""
_ARRAYS = "unnest(?::float8[], ?::int8[], ?::int8[], ?::bool[]) AS given (column1, column2, column3, column4)"


class Tables:
    batch_points, batch_runs = 150_000, 200

    def __init__(self, database: Database, experiment: str, number: int, home: str) -> None:
        self.database, self.experiment, self.number, self.home = database, experiment, number, home
        self.experiment_id = str(number)

    @classmethod
    def open(cls, uri: str, experiment: str) -> Self | None:
        """None unless the store and the experiment exist as expected, with artifacts in a folder."""
        if os.environ.get("MLFLOW_ENABLE_WORKSPACES") or (database := Database.open(uri)) is None:
            return None
        query = """SELECT experiment_id, artifact_location FROM experiments
            WHERE name = ? AND workspace = 'default' AND lifecycle_stage = 'active'"""
        for number, home in database.read(query, experiment):
            if home.startswith("file://"):
                return cls(database, experiment, number, home)
        database.connection.close()
        return None

    def get(self, run_ids: Sequence[str]) -> list[Known]:
        known: dict[str, Known] = {}
        for first in range(0, len(run_ids), ROWS):
            part = run_ids[first : first + ROWS]
            query = f"""SELECT run_uuid, status, lifecycle_stage, key, value FROM runs JOIN tags USING (run_uuid)
                WHERE experiment_id = ? AND run_uuid IN ({placeholders(len(part), 1)})"""
            for run_id, status, stage, key, text in self.database.read(query, self.number, *part):
                known.setdefault(run_id, Known(run_id, {}, status, stage == "active")).tags[key] = text
        return list(known.values())

    def write(self, updates: list[Update], record: Callable[[str], None]) -> None:
        """In one transaction. The trials of a cohort share timestamps, and so pages of the index."""
        with self.database.writing():
            self._require_active()
            for update in updates:
                is_new = not update.run_id
                if is_new:
                    update.run_id = uuid.uuid4().hex
                    record(update.run_id)
                    self._create(update)
                self._write(update, is_new=is_new)

    def log_model(self, run_id: str, name: str, files: Mapping[str, Path]) -> None:
        model_id, made = f"m-{uuid.uuid4().hex}", time.time_ns() // 10**6
        place = f"{self.home}/models/{model_id}/artifacts"
        with self.database.writing():
            self._require_active()
            _copy(files, place)
            row = (model_id, self.number, name, place, run_id, _READY, "active", made, made, None, None)
            self.database.insert("logged_models", [row])
            self.database.insert("inputs", [(uuid.uuid4().hex, "RUN_OUTPUT", run_id, "MODEL_OUTPUT", model_id, 0)])
            self.database.set_tags(run_id, {model.ID: model_id})

    def experiment_tags(self) -> dict[str, str]:
        return dict(self.database.read("SELECT key, value FROM experiment_tags WHERE experiment_id = ?", self.number))

    def tag_experiment(self, tags: dict[str, str]) -> None:
        with self.database.writing():
            self._require_active()
            rows = [(key, text, self.number) for key, text in tags.items()]
            self.database.insert("experiment_tags", rows, _REPLACE)

    def delete(self, run_id: str) -> None:
        with self.database.writing():
            change = "UPDATE runs SET lifecycle_stage = 'deleted', deleted_time = ? WHERE run_uuid = ?"
            self.database.execute(change, time.time_ns() // 10**6, run_id)

    def _require_active(self) -> None:
        """It stays so until the transaction ends."""
        query = "SELECT 1 FROM experiments WHERE experiment_id = ? AND lifecycle_stage = 'active'"
        if not self.database.is_sqlite:
            query += " FOR SHARE"
        if not self.database.execute(query, self.number).fetchall():
            raise ExperimentClosed(self.experiment, "is deleted")

    def _create(self, update: Update) -> None:
        run = _NEW_RUN | {
            "run_uuid": update.run_id,
            "name": update.name,
            "start_time": update.began,
            "artifact_uri": f"{self.home}/{update.run_id}/artifacts",
            "experiment_id": self.number,
        }
        self.database.insert("runs", [[run[column] for column in COLUMNS["runs"]]])

    def _write(self, update: Update, *, is_new: bool) -> None:
        database, run_id = self.database, update.run_id
        change = """UPDATE runs SET status = coalesce(?, status), end_time = coalesce(?, end_time)
            WHERE run_uuid = ? AND lifecycle_stage = 'active'"""
        if not database.execute(change, update.status, update.ended, run_id).rowcount:
            update.refusal = ""
            return
        if is_new:
            tags = {NAME: update.name} | update.first_tags | edits.writable({}, update.tags)
        else:
            tags = edits.writable(database.tags_of(run_id), update.tags)
            if NAME in tags:
                database.execute("UPDATE runs SET name = ? WHERE run_uuid = ?", tags[NAME], run_id)
        database.set_tags(run_id, tags)
        database.insert("params", [(*item, run_id) for item in update.params.items()], "ON CONFLICT DO NOTHING")
        database.insert("latest_metrics", list(self._add_points(update)), _IF_LATER)
        try:
            _copy(update.artifacts, f"{self.home}/{run_id}/artifacts")
        except OSError as error:
            update.refusal = f"its artifacts could not be copied: {error}"

    def _add_points(self, update: Update) -> Iterator[tuple[Any, ...]]:
        """As MLflow stores them: NaN as 0 with a flag, and infinity as the largest number. Yields each latest."""
        points = update.points.copy()
        is_nan = np.isnan(points["value"]).astype(int)  # which sqlite3 binds much faster than a bool
        points["value"] = np.nan_to_num(points["value"], posinf=sys.float_info.max)
        order = np.lexsort((points["value"], points["time"], points["step"], points["metric"]))
        columns = [column[order].tolist() for column in (points["value"], points["time"], points["step"], is_nan)]
        start = 0
        for name, count in zip(update.names, np.bincount(points["metric"]).tolist(), strict=False):
            if count:
                own = [column[start : start + count] for column in columns]
                self._insert_points(name, update.run_id, own)
                value, timestamp, step, was_nan = (column[-1] for column in own)
                yield name, value, timestamp, step, bool(was_nan), update.run_id
                start += count

    def _insert_points(self, name: str, run_id: str, columns: list[list[Any]]) -> None:
        if not self.database.is_sqlite:
            arrays = ["{" + repr(column).strip("[]") + "}" for column in columns]  # text is the quickest to make
            self.database.execute(_POINTS.format(_ARRAYS), name, run_id, *arrays)
            return
        rows = list(zip(*columns, strict=True))
        for start in range(0, len(rows), ROWS):
            part = rows[start : start + ROWS]
            statement = _POINTS.format(f"({placeholders(len(part), len(columns))})")
            self.database.execute(statement, name, run_id, *itertools.chain.from_iterable(part))


def _copy(files: Mapping[str, Path], place: str) -> None:
    for name, path in files.items():
        copy = file_path(place) / name
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, copy)
