"""Writes points straight into an SQLite store's `metrics` table, over ten times as fast as `log_batch`.

This is the only code that knows MLflow's schema. It steps aside for any table that it does not recognise.
"""

import itertools
import sqlite3
import sys
from pathlib import Path
from typing import Self

import numpy as np

from runner.records.points import METRICS
from runner.settings import Array

_COLUMNS = {  # each with its type and its place in the primary key
    "key": ("VARCHAR(250)", 1),
    "timestamp": ("BIGINT", 2),
    "step": ("BIGINT", 3),
    "run_uuid": ("VARCHAR(32)", 4),
    "value": ("FLOAT", 5),
    "is_nan": ("BOOLEAN", 6),
}
_INSERT = f"INSERT OR IGNORE INTO metrics ({', '.join(_COLUMNS)}) VALUES (?, ?, ?, ?, ?, ?)"


class BulkWriter:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self.connection = connection

    @classmethod
    def open(cls, database: Path) -> Self | None:
        connection = sqlite3.connect(database, timeout=60)
        columns = {name: (kind, key) for _, name, kind, _, _, key in connection.execute("PRAGMA table_info(metrics)")}
        if columns != _COLUMNS:
            connection.close()
            return None
        connection.execute("PRAGMA cache_size = -65536")  # KiB
        return cls(connection)

    def insert(self, run_id: str, points: Array) -> None:
        """Store `points` as MLflow would. The caller sends each metric's last point through MLflow, for its summary."""
        with self.connection:
            for code in np.unique(points["metric"]).tolist():
                own = points[points["metric"] == code]
                values = np.nan_to_num(own["value"], nan=0, posinf=sys.float_info.max, neginf=-sys.float_info.max)
                rows = zip(
                    itertools.repeat(METRICS[code]),
                    own["time"].tolist(),
                    own["step"].tolist(),
                    itertools.repeat(run_id),
                    values.tolist(),
                    np.isnan(own["value"]).astype(int).tolist(),
                )
                self.connection.executemany(_INSERT, rows)
