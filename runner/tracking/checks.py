"""What can be known of a store before training, without the seconds that MLflow takes to load."""

import contextlib
import functools
import importlib.util
import os
import re
import shlex
import sqlite3
from pathlib import Path

from runner.settings import InputError
from runner.tracking.address import sqlite_path

_ELSE = "choose another tracking.uri, or set tracking=none"


def check_store(uri: str) -> None:
    if not re.match(r"(sqlite|postgresql|mysql|mssql)(\+\w+)?:|https?:|file:|databricks", uri):
        from importlib.metadata import entry_points

        if (scheme := uri.partition(":")[0]) not in entry_points(group="mlflow.tracking_store").names:
            raise InputError(f"MLflow knows no store of the kind {scheme}: write sqlite://, postgresql:// or http://")
    if uri.startswith("file:") and os.environ.get("MLFLOW_ALLOW_FILE_STORE", "").lower() not in ("true", "1"):
        raise InputError(f"MLflow no longer keeps runs in plain files, as at {uri}: write sqlite:///FOLDER/mlflow.db")
    if (database := sqlite_path(uri)) is None:
        return
    if database.is_dir():
        raise InputError(f"the store {database} is a folder: name a file in it, as in {uri}/mlflow.db")
    folder = next(path for path in database.parents if path.exists())
    if not (folder.is_dir() and all(os.access(path, os.W_OK) for path in (folder, database) if path.exists())):
        raise InputError(f"the store {database} cannot be written: {_ELSE}")
    if database.exists() and database.stat().st_size:
        _check_schema(database, uri)


def _check_schema(database: Path, uri: str) -> None:
    try:
        with contextlib.closing(sqlite3.connect(database, timeout=0)) as connection:
            tables = {name for (name,) in connection.execute("SELECT name FROM sqlite_master")}
            if not tables & {"experiments", "alembic_version"}:
                return  # MLflow adds its tables to it
            found = "alembic_version" in tables and connection.execute("SELECT * FROM alembic_version").fetchone()
            if found and found[0] == newest_revision():
                return
            has_runs = "runs" in tables and connection.execute("SELECT 1 FROM runs").fetchone()
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorname.startswith(("SQLITE_BUSY", "SQLITE_LOCKED")):
            return  # the writer waits for it
        raise InputError(f"the store {database} is broken ({error}): move it aside, {_ELSE}") from None
    if found and found[0] not in _revisions():
        raise InputError(
            f"the store {database} was made by a newer MLflow, or another program: upgrade MLflow, {_ELSE}"
        )
    if not has_runs:
        raise InputError(f"the store {database} is half made or out of date, and holds no runs: delete it, {_ELSE}")
    upgrade = shlex.join(["mlflow", "db", "upgrade", uri])
    raise InputError(f"the store {database} has an older schema: back it up and run `{upgrade}`, {_ELSE}")


def newest_revision() -> str:
    """The schema that the installed MLflow insists on."""
    return min(_revisions().keys() - _revisions().values(), default="")


@functools.cache
def _revisions() -> dict[str, str]:
    """Each of MLflow's migrations, with the one before it. Alembic would have to import them all."""
    spec = importlib.util.find_spec("mlflow")
    scripts = Path((spec and spec.origin) or "").parent.glob("store/db_migrations/versions/*.py")
    found = [dict(re.findall(r"^(\w*revision)\b.*= \W?(\w+)", path.read_text("utf-8"), re.M)) for path in scripts]
    return {names["revision"]: names["down_revision"] for names in found if names}
