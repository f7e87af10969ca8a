"""Reads a database's schema, to be sure that MLflow will leave it as it is.

To open an `MlflowClient` on a database that lacks any table runs MLflow's migrations on it, without asking. So nothing
here opens one, and nothing else does before `has_schema` or `require_store` has passed.
"""

import contextlib
import functools
import importlib.util
import re
import shlex
import sqlite3
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock

from runner.settings import InputError
from runner.tracking.address import conceal, is_database, reveal, sqlite_path

_PATIENCE_SECONDS = 5
_DRIVERS_WITH_TIMEOUT = ("psycopg", "psycopg2", "pymysql", "mysqldb")
_ADVISORY_LOCK = int.from_bytes(b"runner")


class Schema(NamedTuple):
    tables: set[str]
    revision: str | None  # of Alembic, which runs MLflow's migrations


def require_store(uri: str) -> None:
    """Call this before opening a store that should exist already. It raises `InputError` unless that is safe."""
    if is_database(uri) and not has_schema(uri, wait_seconds=60):
        raise InputError(f"there is no MLflow store at {_name(uri)}")


def has_schema(uri: str, wait_seconds: float) -> bool:
    """True for the installed MLflow's schema, and False for none of its tables. Anything between is refused.

    Raises `ConnectionError` if the database is locked or out of reach.
    """
    database = sqlite_path(uri)
    schema = _read_sqlite(database, wait_seconds) if database else _read_server(uri)
    if schema.revision is None and schema.tables.isdisjoint(expected_tables()):
        return False
    store = f"the store {_name(uri)}"
    if schema.revision is None:
        raise InputError(f"{store} is half made, is being made just now, or holds another program's tables")
    if schema.revision not in _revisions():
        raise InputError(f"{store} was made by a newer MLflow, or by another program: upgrade MLflow")
    if schema.revision != newest_revision():
        upgrade = shlex.join(["mlflow", "db", "upgrade", conceal(uri)])
        raise InputError(
            f"{store} has an older schema, and was left as it is. If a server uses it, name that server in its place. "
            f"If it is yours alone, back it up and run `{upgrade}`"
        )
    if missing := sorted(expected_tables() - schema.tables):
        raise InputError(f"{store} lacks MLflow's table {missing[0]}: restore it from a backup")
    return True


@contextlib.contextmanager
def making(uri: str) -> Iterator[None]:
    """Held while a store is made, so that two commands do not make it at once."""
    if database := sqlite_path(uri):
        with FileLock(database.with_name(f".{database.name}.runner-lock")):
            yield
    else:
        with _connected(uri) as connection:
            if connection.dialect.name == "postgresql":
                connection.exec_driver_sql(f"SELECT pg_advisory_lock({_ADVISORY_LOCK})")
                connection.commit()  # the lock outlasts the transaction, which would hold up the migrations
            yield


def newest_revision() -> str:
    """The schema that the installed MLflow insists on."""
    return min(_revisions().keys() - _revisions().values(), default="")


@functools.cache
def expected_tables() -> frozenset[str]:
    """From MLflow's source, as the revisions are: to import it would take seconds."""
    source = "\n".join(_sources("store/*/dbmodels/models.py"))
    return frozenset(re.findall(r'^    __tablename__ = "(\w+)"', source, re.M))


@functools.cache
def _revisions() -> dict[str, str]:
    """Each of MLflow's migrations, with the one before it."""
    scripts = _sources("store/db_migrations/versions/*.py")
    found = [dict(re.findall(r"^(\w*revision)\b.*= \W?(\w+)", script, re.M)) for script in scripts]
    return {names["revision"]: names["down_revision"] for names in found if names}


def _sources(pattern: str) -> list[str]:
    spec = importlib.util.find_spec("mlflow")
    if spec is None or spec.origin is None:
        raise InputError("MLflow is not installed")
    return [path.read_text("utf-8") for path in Path(spec.origin).parent.glob(pattern)]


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

    with _connected(uri) as connection:
        tables = set(sqlalchemy.inspect(connection).get_table_names())
        return Schema(tables, _revision(tables, connection.exec_driver_sql))


def _revision(tables: set[str], execute: Any) -> str | None:
    if "alembic_version" not in tables:
        return None
    return " ".join(str(row[0]) for row in execute("SELECT * FROM alembic_version")) or None


@contextlib.contextmanager
def _connected(uri: str) -> Iterator[Any]:
    import sqlalchemy

    try:
        url = sqlalchemy.make_url(reveal(uri))
        options = {"connect_timeout": _PATIENCE_SECONDS} if url.get_driver_name() in _DRIVERS_WITH_TIMEOUT else {}
        engine = sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool, connect_args=options)
    except (ImportError, sqlalchemy.exc.ArgumentError) as error:
        raise InputError(f"the store {_name(uri)} cannot be opened ({error}): install its database's driver") from None
    try:
        with engine.connect() as connection:
            yield connection
    except sqlalchemy.exc.DBAPIError as error:
        raise ConnectionError(str(error.orig).strip().partition("\n")[0]) from None


def _name(uri: str) -> str:
    return str(sqlite_path(uri) or conceal(uri))
