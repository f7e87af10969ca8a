"""The two times that a schema changes: a store is made, or the default one follows an upgrade of MLflow."""

import contextlib
import itertools
import sqlite3
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from filelock import FileLock

from runner.settings import InputError
from runner.tracking.address import DEFAULT, reveal, sqlite_path, sqlite_uri, using_mlflow
from runner.tracking.schema import OlderSchema, connected, has_schema

_ADVISORY_LOCK = int.from_bytes(b"runner")
# MLflow would not choose that place for an experiment's artifacts. A store with no runs holds nobody's work.
_IS_OURS = """SELECT EXISTS (SELECT 1 FROM experiments WHERE artifact_location LIKE 'file://%/outputs/artifacts')
    OR NOT EXISTS (SELECT 1 FROM runs)"""


def make_store(uri: str) -> None:
    """Give MLflow's schema to a database that has none of it."""
    with _alone(uri):
        if has_schema(uri, wait_seconds=60):
            return
        database = sqlite_path(uri)
        if database is None or (database.exists() and database.stat().st_size):
            _migrate(uri)
            return
        with _draft_of(database) as draft:
            _migrate(reveal(sqlite_uri(draft)))
            _copy(draft, database)


def upgrade_default_store(uri: str, directory: Path, say: Callable[[str], None]) -> None:
    """If this is the store that runner keeps for commands in `directory`, and MLflow has since been upgraded."""
    database = sqlite_path(uri)
    if database != (directory / DEFAULT.parent).resolve() / DEFAULT.name or not _is_older(uri):
        return
    with _alone(uri), contextlib.closing(sqlite3.connect(database, timeout=60)) as store:
        if not (_is_older(uri) and store.execute(_IS_OURS).fetchone()[0]):
            return
        names = (database.with_name(f"{database.name}.backup-{number}") for number in itertools.count(1))
        backup = next(path for path in names if not path.exists())
        try:
            store.executescript("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; COMMIT")  # until it is closed
            with _draft_of(database) as draft, _draft_of(database) as before:
                for copy in (draft, before):
                    _copy(store, copy)
                _migrate(reveal(sqlite_uri(draft)))
                before.chmod(database.stat().st_mode)
                before.rename(backup)
                _copy(draft, store)
        except Exception as error:
            cause = str(error).partition("\n")[0]
            raise InputError(f"the store {database} could not be upgraded, and is as it was ({cause})") from None
    say(f"{database} was made by an older MLflow, and has been upgraded. It is kept as it was in {backup}")


def _is_older(uri: str) -> bool:
    try:
        has_schema(uri, wait_seconds=0)
    except (InputError, ConnectionError) as error:
        return isinstance(error, OlderSchema)
    return False


def _migrate(uri: str) -> None:
    with using_mlflow():
        import sqlalchemy
        from mlflow.store.db.utils import _initialize_tables  # which is what `mlflow db upgrade` runs

        engine = sqlalchemy.create_engine(uri, poolclass=sqlalchemy.NullPool)
        _initialize_tables(engine)  # type: ignore[no-untyped-call]


@contextlib.contextmanager
def _draft_of(database: Path) -> Iterator[Path]:
    """MLflow cannot go on from migrations that were cut short, so they are run aside."""
    with tempfile.TemporaryDirectory(prefix=f".{database.name}.", dir=database.parent) as aside:
        yield Path(aside, database.name)


def _copy(*ends: Path | sqlite3.Connection) -> None:
    """From the first database to the second, in one transaction."""
    with contextlib.ExitStack() as stack:
        source, target = (
            stack.enter_context(contextlib.closing(sqlite3.connect(end))) if isinstance(end, Path) else end
            for end in ends
        )
        source.backup(target)


@contextlib.contextmanager
def _alone(uri: str) -> Iterator[None]:
    """So that two commands do not change a schema at once."""
    if database := sqlite_path(uri):
        with FileLock(database.with_name(f".{database.name}.runner-lock")):
            yield
    else:
        with connected(uri) as connection:
            if connection.dialect.name == "postgresql":
                connection.exec_driver_sql(f"SELECT pg_advisory_lock({_ADVISORY_LOCK})")
                connection.commit()  # the lock outlasts the transaction, which would hold up the migrations
            yield
