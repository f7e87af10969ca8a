"""What can be known of a store before training, without the seconds that MLflow takes to load."""

import contextlib
import os
from collections.abc import Callable
from importlib.metadata import entry_points, version
from pathlib import Path

from runner.settings import InputError
from runner.tracking.address import is_database, is_served, reveal, sqlite_path
from runner.tracking.making import upgrade_default_store
from runner.tracking.schema import has_schema


def check_store(uri: str, say: Callable[[str], None]) -> None:
    """Refuse a store that cannot take runs. One that is locked or out of reach passes: the writer looks again."""
    try:
        if database := sqlite_path(uri):
            _check_file(database, uri)
        if is_database(uri):
            with contextlib.suppress(ConnectionError, ImportError):
                upgrade_default_store(uri, Path(), say)
                has_schema(uri, wait_seconds=0)
        elif not is_served(uri):
            _check_kind(uri)
    except InputError as error:
        raise InputError(f"{error}.\nOr choose another tracking.uri, or set tracking=none") from None


def _check_file(database: Path, uri: str) -> None:
    if database.is_dir():
        raise InputError(f"the store {database} is a folder: name a file in it, as in {uri}/mlflow.db")
    if str(database) not in reveal(uri) and version("sqlalchemy").startswith(("1.", "2.0.")):
        raise InputError(f"the store {database} needs SQLAlchemy 2.1 or later, because of the ? or % in its path")
    folder = next(path for path in database.parents if path.exists())
    is_writable = all(os.access(path, os.W_OK) for path in (folder, database) if path.exists())
    if not (folder.is_dir() and is_writable):
        raise InputError(f"the store {database} cannot be written")


def _check_kind(uri: str) -> None:
    scheme = uri.partition(":")[0]
    if scheme == "file":
        if os.environ.get("MLFLOW_ALLOW_FILE_STORE", "").lower() not in ("true", "1"):
            raise InputError(
                f"MLflow no longer keeps runs in plain files, as at {uri}: write sqlite:///FOLDER/mlflow.db"
            )
    elif scheme not in entry_points(group="mlflow.tracking_store").names:
        raise InputError(f"MLflow knows no store of the kind {scheme}: write sqlite://, postgresql:// or http://")
