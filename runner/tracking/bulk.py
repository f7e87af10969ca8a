"""Writes points straight into an SQLite store's `metrics` table, over ten times as fast as `log_batch`.

This is the only code that knows MLflow's schema. It steps aside for any table that it does not recognise.
"""

import itertools
import sqlite3
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Self

import numpy as np

from runner.settings import Array

_COLUMNS = {  # each with its type and its place in the primary key
    "key": ("VARCHAR(250)", 1),
    "timestamp": ("BIGINT", 2),
    "step": ("BIGINT", 3),
    "run_uuid": ("VARCHAR(32)", 4),
    "value": ("FLOAT", 5),
    "is_nan": ("BOOLEAN", 6),
}
_INSERT = (  # SQLite binds NaN as NULL, and MLflow stores it as 0 with a flag
    f"INSERT OR IGNORE INTO metrics ({', '.join(_COLUMNS)}) "
    "SELECT ?, column1, column2, ?, ifnull(column3, 0), column3 IS NULL FROM (VALUES {})"
)
_ROWS = 250  # to a statement, which is half again as fast as one each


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
        connection.execute("PRAGMA temp_store = MEMORY")
        return cls(connection)

    def insert(self, batches: Iterable[tuple[str, Array, Sequence[str]]]) -> None:
        """Store each run's points as MLflow would, but for its summary of the latest values, which is the caller's.

        The trials of a cohort share timestamps, and so pages of the index: one transaction writes those once.
        """
        with self.connection:
            for run_id, points, names in batches:
                for code in np.unique(points["metric"]).tolist():
                    own = points[points["metric"] == code]
                    values = np.clip(own["value"], -sys.float_info.max, sys.float_info.max)
                    rows = list(zip(own["time"].tolist(), own["step"].tolist(), values.tolist(), strict=True))
                    for start in range(0, len(rows), _ROWS):
                        part = rows[start : start + _ROWS]
                        statement = _INSERT.format(",".join(["(?,?,?)"] * len(part)))
                        self.connection.execute(statement, [names[code], run_id, *itertools.chain(*part)])
