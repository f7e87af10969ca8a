"""Writes straight into the tables of an SQLite or PostgreSQL store, without importing MLflow.

This is the only code that writes to MLflow's schema, and it steps aside for one that it does not know.
"""

import itertools
import os
import shutil
import sqlite3
import sys
import time
import uuid
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Self
from urllib.parse import unquote, urlsplit

import numpy as np

from runner.tracking.address import artifact_home, sqlite_path
from runner.tracking.schema import newest_revision
from runner.tracking.store import Known, Update

_POINT = "key value timestamp step is_nan run_uuid"
_COLUMNS = {
    "experiments": "experiment_id name artifact_location lifecycle_stage creation_time last_update_time workspace",
    "runs": "run_uuid name start_time artifact_uri experiment_id source_type source_name entry_point_name user_id "
    "source_version lifecycle_stage status end_time deleted_time",
    "experiment_tags": "key value experiment_id",
    "tags": "key value run_uuid",
    "params": "key value run_uuid",
    "metrics": _POINT,
    "latest_metrics": _POINT,
}
_NEW_RUN = "UNKNOWN", "", "", "unknown", "", "active", "RUNNING", None, None
_REPLACE = "ON CONFLICT (key, {}) DO UPDATE SET value = excluded.value"
_LATER = """ON CONFLICT (key, run_uuid) DO UPDATE
    SET (value, timestamp, step, is_nan) = (excluded.value, excluded.timestamp, excluded.step, excluded.is_nan)
    WHERE (excluded.step, excluded.timestamp, excluded.value)
        > (latest_metrics.step, latest_metrics.timestamp, latest_metrics.value)"""
_POINTS = f"""INSERT INTO metrics ({_POINT.replace(" ", ", ")})
    SELECT ?, column1, column2, column3, column4, ? FROM {{}} WHERE true ON CONFLICT DO NOTHING"""
_ARRAYS = "unnest(?::float8[], ?::int8[], ?::int8[], ?::bool[]) AS given (column1, column2, column3, column4)"
_ROWS = 240  # to a statement, which is half again as fast as one each


class Tables:
    batch_points, batch_runs = 150_000, 200

    def __init__(self, connection: Any, experiment_id: int = 0, home: str = "") -> None:
        self.connection, self.experiment_id, self.home = connection, str(experiment_id), home
        self.is_sqlite = isinstance(connection, sqlite3.Connection)

    @classmethod
    def open(cls, uri: str, experiment: str) -> Self | None:
        """None unless the store and the experiment exist as expected, with artifacts in a folder."""
        if os.environ.get("MLFLOW_ENABLE_WORKSPACES") or (connection := _connect(uri)) is None:
            return None
        if (tables := cls(connection))._is_known():
            if tables.is_sqlite:
                tables._follow_move(artifact_home(uri))
            query = "SELECT experiment_id, artifact_location FROM experiments WHERE name = ? AND workspace = 'default'"
            for number, home in tables._execute(f"{query} AND lifecycle_stage = 'active'", experiment).fetchall():
                if home.startswith("file://"):
                    connection.commit()
                    return cls(connection, number, home)
        connection.close()
        return None

    def find(self, tag: str, value: str) -> list[Known]:
        query = """SELECT run_uuid, status, lifecycle_stage, key, value FROM runs JOIN tags USING (run_uuid)
            WHERE experiment_id = ? AND run_uuid IN (SELECT run_uuid FROM tags WHERE key = ? AND value = ?)"""
        known: dict[str, Known] = {}
        for run_id, status, stage, key, text in self._execute(query, int(self.experiment_id), tag, value).fetchall():
            known.setdefault(run_id, Known(run_id, {}, status, stage == "active")).tags[key] = text
        self.connection.commit()
        return list(known.values())

    def write(self, updates: list[Update]) -> None:
        """In one transaction. The trials of a cohort share timestamps, and so pages of the index."""
        try:
            for update in updates:
                self._write(update)
            self.connection.commit()
        except BaseException:
            self.connection.close()
            raise

    def tag_experiment(self, key: str, value: str) -> None:
        self._insert("experiment_tags", [(key, value, int(self.experiment_id))], _REPLACE.format("experiment_id"))
        self.connection.commit()

    def delete(self, run_id: str) -> None:
        now = time.time_ns() // 10**6
        self._execute("UPDATE runs SET lifecycle_stage = 'deleted', deleted_time = ? WHERE run_uuid = ?", now, run_id)
        self.connection.commit()

    def _write(self, update: Update) -> None:
        tags = update.tags
        if not update.run_id:
            update.run_id, tags = uuid.uuid4().hex, tags | {"mlflow.runName": update.name}
            given = update.run_id, update.name, update.began, f"{self.home}/{update.run_id}/artifacts"
            self._insert("runs", [(*given, int(self.experiment_id), *_NEW_RUN)])
        change = "UPDATE runs SET status = ?, end_time = coalesce(?, end_time) WHERE run_uuid = ?"
        run_id, active = update.run_id, " AND lifecycle_stage = 'active'"
        if not self._execute(change + active, update.status, update.ended, run_id).rowcount:
            update.refusal = ""
            return
        self._insert("tags", [(*item, run_id) for item in tags.items()], _REPLACE.format("run_uuid"))
        self._insert("params", [(*item, run_id) for item in update.params.items()], "ON CONFLICT DO NOTHING")
        self._insert("latest_metrics", list(self._add_points(update)), _LATER)
        try:
            for path in update.artifacts:
                (folder := _path(self.home) / run_id / "artifacts").mkdir(parents=True, exist_ok=True)
                shutil.copyfile(path, folder / path.name)
        except OSError as error:
            update.refusal = f"its artifacts could not be copied: {error}"

    def _add_points(self, update: Update) -> Iterable[tuple[Any, ...]]:
        """As MLflow stores them: NaN as 0 with a flag, and infinity as the largest number. Yields each latest."""
        for code in np.unique(update.points["metric"]).tolist():
            own, name = update.points[update.points["metric"] == code], update.names[code]
            values = np.nan_to_num(own["value"], posinf=sys.float_info.max)
            columns = [each.tolist() for each in (values, own["time"], own["step"], np.isnan(own["value"]))]
            if self.is_sqlite:
                rows = list(itertools.chain(*zip(*columns, strict=True)))
                for part in (rows[start : start + 4 * _ROWS] for start in range(0, len(rows), 4 * _ROWS)):
                    given = f"(VALUES {','.join(['(?,?,?,?)'] * (len(part) // 4))})"
                    self._execute(_POINTS.format(given), name, update.run_id, *part)
            else:
                arrays = (f"{{{repr(each)[1:-1]}}}" for each in columns)  # as text, which is the quickest to make
                self._execute(_POINTS.format(_ARRAYS), name, update.run_id, *arrays)
            latest = np.lexsort((values, own["time"], own["step"]))[-1]
            yield name, *(each[latest] for each in columns), update.run_id

    def _is_known(self) -> bool:
        try:
            found = {table: self._execute(f"SELECT * FROM {table} LIMIT 0").description for table in _COLUMNS}
            revision = self._execute("SELECT version_num FROM alembic_version").fetchall()
        except Exception as error:
            if "no such table" in str(error) or "does not exist" in str(error):
                return False
            raise
        is_same = all({each[0] for each in found[table]} == set(names.split()) for table, names in _COLUMNS.items())
        return is_same and [tuple(row) for row in revision] == [(newest_revision(),)]

    def _follow_move(self, home: Path) -> None:
        """A store holds absolute paths. If its artifacts now lie beside it, under another path, it has moved."""
        query = "SELECT artifact_location, run_uuid FROM experiments JOIN runs USING (experiment_id)"
        found = self._execute(f"{query} WHERE artifact_location != ?", home.as_uri()).fetchall()
        for old in {old for old, run_id in found if old.startswith("file://") and (home / run_id).is_dir()}:
            moves = [
                ("experiments", "artifact_location", "true", old, home.as_uri()),
                ("runs", "artifact_uri", "true", old, home.as_uri()),
                ("tags", "value", "key = 'folder'", f"{_path(old).parent}/", f"{home.parent}/"),
            ]
            for table, column, where, was, now in moves:
                change = f"UPDATE {table} SET {column} = ?2 || substr({column}, length(?1) + 1)"
                self._execute(f"{change} WHERE {where} AND instr({column}, ?1) = 1", was, now)
        self.connection.commit()

    def _insert(self, table: str, rows: Sequence[Sequence[Any]], conflict: str = "") -> None:
        names = _COLUMNS[table].split()
        for start in range(0, len(rows), _ROWS):
            values = ",".join([f"({','.join('?' * len(names))})"] * len(part := rows[start : start + _ROWS]))
            self._execute(
                f"INSERT INTO {table} ({', '.join(names)}) VALUES {values} {conflict}", *itertools.chain(*part)
            )

    def _execute(self, statement: str, *values: object) -> Any:
        cursor = self.connection.cursor()
        cursor.execute(statement if self.is_sqlite else statement.replace("?", "%s"), values)
        return cursor


def _connect(uri: str) -> Any:
    if (database := sqlite_path(uri)) and database.exists():
        connection = sqlite3.connect(database, timeout=60)
        connection.executescript("PRAGMA cache_size = -65536; PRAGMA temp_store = MEMORY")  # KiB
        return connection
    if uri.startswith("postgresql"):
        import sqlalchemy

        return sqlalchemy.create_engine(uri, poolclass=sqlalchemy.NullPool).raw_connection()
    return None


def _path(uri: str) -> Path:
    return Path(unquote(urlsplit(uri).path))
