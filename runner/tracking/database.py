"""A plain connection to an SQLite or PostgreSQL store, and what we know of MLflow's tables."""

import contextlib
import itertools
import sqlite3
from collections.abc import Iterator, Sequence
from typing import Any, Self

from runner.tracking.address import sqlite_path
from runner.tracking.schema import expected

ROWS = 240  # to a statement, which is half again as fast as one each
_POINT = ("key", "value", "timestamp", "step", "is_nan", "run_uuid")
COLUMNS = {
    "experiments": (
        *("experiment_id", "name", "artifact_location", "lifecycle_stage"),
        *("creation_time", "last_update_time", "workspace"),
    ),
    "runs": (
        *("run_uuid", "name", "start_time", "artifact_uri", "experiment_id", "source_type", "source_name"),
        *("entry_point_name", "user_id", "source_version", "lifecycle_stage", "status", "end_time", "deleted_time"),
    ),
    "experiment_tags": ("key", "value", "experiment_id"),
    "tags": ("key", "value", "run_uuid"),
    "params": ("key", "value", "run_uuid"),
    "metrics": _POINT,
    "latest_metrics": _POINT,
    "logged_models": (
        *("model_id", "experiment_id", "name", "artifact_location", "source_run_id", "status", "lifecycle_stage"),
        *("creation_timestamp_ms", "last_updated_timestamp_ms", "model_type", "status_message"),
    ),
    "inputs": ("input_uuid", "source_type", "source_id", "destination_type", "destination_id", "step"),
}


class Database:
    def __init__(self, connection: Any) -> None:
        self.connection = connection
        self.is_sqlite = isinstance(connection, sqlite3.Connection)

    @classmethod
    def open(cls, uri: str) -> Self | None:
        """None unless the store exists, and its tables are exactly as we know them."""
        path = sqlite_path(uri)
        if path and path.exists():
            connection: Any = sqlite3.connect(path, timeout=60)
            connection.executescript("PRAGMA cache_size = -65536; PRAGMA temp_store = MEMORY")  # KiB
        elif uri.startswith("postgresql"):
            import sqlalchemy

            connection = sqlalchemy.create_engine(uri, poolclass=sqlalchemy.NullPool).raw_connection()
        else:
            return None
        database = cls(connection)
        if database._is_known():
            return database
        connection.close()
        return None

    @contextlib.contextmanager
    def writing(self) -> Iterator[None]:
        """One transaction. On SQLite, nobody else can write between what it reads and what it writes."""
        try:
            if self.is_sqlite:
                self.execute("BEGIN IMMEDIATE")
            yield
            self.connection.commit()
        except BaseException:
            self.connection.close()
            raise

    def read(self, query: str, *values: object) -> list[Any]:
        """Outside `writing`. PostgreSQL would keep a transaction open after it."""
        rows = list(self.execute(query, *values).fetchall())
        self.connection.commit()
        return rows

    def execute(self, statement: str, *values: object) -> Any:
        cursor = self.connection.cursor()
        cursor.execute(statement if self.is_sqlite else statement.replace("?", "%s"), values)
        return cursor

    def insert(self, table: str, rows: Sequence[Sequence[Any]], on_conflict: str = "") -> None:
        names = COLUMNS[table]
        for start in range(0, len(rows), ROWS):
            part = rows[start : start + ROWS]
            statement = f"INSERT INTO {table} ({', '.join(names)}) {placeholders(len(part), len(names))} {on_conflict}"
            self.execute(statement, *itertools.chain.from_iterable(part))

    def tags_of(self, run_id: str) -> dict[str, str]:
        return dict(self.execute("SELECT key, value FROM tags WHERE run_uuid = ?", run_id).fetchall())

    def set_tags(self, run_id: str, tags: dict[str, str]) -> None:
        rows = [(key, text, run_id) for key, text in tags.items()]
        self.insert("tags", rows, "ON CONFLICT (key, run_uuid) DO UPDATE SET value = excluded.value")

    def _is_known(self) -> bool:
        try:
            found = {table: self.execute(f"SELECT * FROM {table} LIMIT 0").description for table in COLUMNS}
            revisions = [revision for (revision,) in self.read("SELECT version_num FROM alembic_version")]
        except Exception as error:
            if "no such table" in str(error) or "does not exist" in str(error):
                return False
            raise
        is_same = all({name for name, *_ in found[table]} == set(names) for table, names in COLUMNS.items())
        return is_same and revisions == expected().revisions[:1]


def placeholders(rows: int, columns: int) -> str:
    """
    >>> placeholders(2, 3)
    'VALUES (?,?,?),(?,?,?)'
    """
    row = ",".join(["?"] * columns)
    return "VALUES " + ",".join([f"({row})"] * rows)
