"""Reads a database's schema, to be sure that MLflow will leave it as it is.

To open an `MlflowClient` on a database that lacks any table runs MLflow's migrations on it, without asking. So nothing
opens one before `has_schema` or `require_store` has passed.
"""

import contextlib
import functools
import importlib.util
import json
import os
import shlex
import sqlite3
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from runner.settings import InputError
from runner.tracking.address import cache_folder, conceal, is_database, reveal, sqlite_path, using_mlflow

_PATIENCE_SECONDS = 5
_DRIVERS_WITH_TIMEOUT = ("psycopg", "psycopg2", "pymysql", "mysqldb")


class Schema(NamedTuple):
    tables: set[str]
    revision: str | None  # of Alembic, which runs MLflow's migrations


class Expected(NamedTuple):
    """By the MLflow that is installed."""

    tables: list[str]
    revisions: list[str]  # newest first, and it insists on that one


class OlderSchema(InputError):
    def __init__(self, uri: str) -> None:
        upgrade = shlex.join(["mlflow", "db", "upgrade", conceal(uri)])
        super().__init__(
            f"the store {name_of(uri)} has an older schema, and was left as it is. If a server uses it, name that "
            f"server in its place. If it is yours alone, back it up and run `{upgrade}`"
        )


def require_store(uri: str) -> None:
    """Call this before opening a store that should exist already. It raises `InputError` unless that is safe."""
    if is_database(uri) and not has_schema(uri, wait_seconds=60):
        raise InputError(f"there is no MLflow store at {name_of(uri)}")


def has_schema(uri: str, wait_seconds: float) -> bool:
    """True for the installed MLflow's schema, and False for none of its tables. Anything between is refused.

    Raises `ConnectionError` if the database is locked or out of reach.
    """
    database = sqlite_path(uri)
    schema = _read_sqlite(database, wait_seconds) if database else _read_server(uri)
    if not schema.tables or (schema.revision is None and schema.tables.isdisjoint(expected().tables)):
        return False
    store = f"the store {name_of(uri)}"
    if schema.revision is None:
        raise InputError(f"{store} is half made, is being made just now, or holds another program's tables")
    if schema.revision not in expected().revisions:
        raise InputError(f"{store} was made by a newer MLflow, or by another program: upgrade MLflow")
    if schema.revision != expected().revisions[0]:
        raise OlderSchema(uri)
    if missing := sorted(set(expected().tables) - schema.tables):
        raise InputError(f"{store} lacks MLflow's table {missing[0]}: restore it from a backup")
    return True


@functools.cache
def expected() -> Expected:
    """To ask MLflow takes two seconds, so the answer of each version is kept in the user's cache."""
    spec = importlib.util.find_spec("mlflow")
    if spec is None or spec.origin is None:
        raise ImportError("MLflow is not installed")
    package = Path(spec.origin).parent
    version = b"".join(path.read_bytes() for path in package.glob("version.py"))
    kept = cache_folder() / f"mlflow-{zlib.crc32(version):08x}.json"
    with contextlib.suppress(OSError, ValueError):
        return Expected(*json.loads(kept.read_bytes()))
    with using_mlflow():
        from alembic.script import ScriptDirectory
        from mlflow.store.db.utils import Base  # type: ignore[attr-defined]  # with the models of every store

        scripts = ScriptDirectory(str(package / "store" / "db_migrations")).walk_revisions()
        answer = Expected(sorted(Base.metadata.tables), [script.revision for script in scripts])
    with contextlib.suppress(OSError):
        kept.parent.mkdir(parents=True, exist_ok=True)
        (draft := kept.with_suffix(f".{os.getpid()}")).write_text(json.dumps(answer))
        draft.replace(kept)
    return answer


@contextlib.contextmanager
def connected(uri: str) -> Iterator[Any]:
    """A connection of SQLAlchemy's. To an SQLite file it is read-only."""
    import sqlalchemy

    try:
        if database := sqlite_path(uri):
            connect = functools.partial(sqlite3.connect, f"{database.absolute().as_uri()}?mode=ro", 60, uri=True)
            engine = sqlalchemy.create_engine("sqlite://", poolclass=sqlalchemy.NullPool, creator=connect)
        else:
            url = sqlalchemy.make_url(reveal(uri))
            options = {"connect_timeout": _PATIENCE_SECONDS} if url.get_driver_name() in _DRIVERS_WITH_TIMEOUT else {}
            engine = sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool, connect_args=options)
    except (ImportError, sqlalchemy.exc.ArgumentError) as error:
        raise InputError(f"the store {name_of(uri)} cannot be opened ({error}): install its driver") from None
    try:
        with engine.connect() as connection:
            yield connection
    except sqlalchemy.exc.DBAPIError as error:
        raise ConnectionError(str(error.orig).strip().partition("\n")[0]) from None


def name_of(uri: str) -> str:
    return str(sqlite_path(uri) or conceal(uri))


def _read_sqlite(database: Path, wait_seconds: float) -> Schema:
    if not database.exists():
        return Schema(set(), None)
    try:
        with contextlib.closing(sqlite3.connect(database, timeout=wait_seconds)) as connection:
            tables = {name for (name,) in connection.execute("SELECT name FROM sqlite_master")}
            return Schema(tables, _revision(tables, connection.execute))
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorname.startswith(("SQLITE_BUSY", "SQLITE_LOCKED")):
            raise ConnectionError(f"the store {database} is locked") from None
        raise InputError(f"the store {database} is broken ({error}): move it aside") from None


def _read_server(uri: str) -> Schema:
    import sqlalchemy

    with connected(uri) as connection:
        tables = set(sqlalchemy.inspect(connection).get_table_names())
        return Schema(tables, _revision(tables, connection.exec_driver_sql))


def _revision(tables: set[str], execute: Any) -> str | None:
    if "alembic_version" not in tables:
        return None
    return " ".join(str(row[0]) for row in execute("SELECT * FROM alembic_version")) or None
