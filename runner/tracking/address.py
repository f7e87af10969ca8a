"""Which store to use, and how to name it without its password.

A URI passes through `conceal` where it enters the program, so nothing else holds a password or needs to hide one.
Only a process that connects to the store is given it back.
"""

import contextlib
import logging
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote, unquote, urlsplit

from runner import masking
from runner.machine import environment
from runner.settings import InputError, NonNegative, SettingError, Settings

SQLITE = "sqlite:///"
VARIABLE = "MLFLOW_TRACKING_URI"
DEFAULT = Path("outputs/mlflow.db")
UI_PORT = 5000
_LOGIN = re.compile(masking.LOGIN.format("."))  # `make_url` would end a password at its first @, and show the rest
_concealed: dict[str, str] = {}  # each URI that had a password, under its form without


@dataclass(frozen=True, kw_only=True)
class Tracking(Settings):
    enabled: bool = True
    uri: str | None = None
    experiment: str = "runner"
    wait_seconds: NonNegative = 30.0

    def check(self) -> None:
        if not 0 < len(self.experiment.strip()) <= len(self.experiment) <= 256:
            raise SettingError("experiment", self.experiment, "a name of 1 to 256 characters")
        if self.uri and not re.match(r"[\w+-]+://|databricks", self.uri):
            raise InputError("tracking.uri must be a URI such as sqlite:///runs.db or http://localhost:5000")


def conceal(uri: str) -> str:
    """`uri` in a form that can be shown and saved. Its password stays in this process's memory.

    >>> conceal("postgresql://ann:p@s/s@db:5432/runs")
    'postgresql://ann@db:5432/runs'
    """
    if (public := _public(uri)) != uri:
        _concealed[public] = uri
        masking.notice(uri)
    return public


def settle(uri: str | None) -> str:
    """The store that `tracking.uri` stands for, named so that it is found from any directory."""
    uri = conceal(uri or os.environ.get(VARIABLE) or sqlite_uri(DEFAULT))
    if database := sqlite_path(uri):
        return sqlite_uri(database.resolve()) + "".join(uri.partition("?")[1:])
    return uri


def reveal(uri: str) -> str:
    """A concealed URI with its password, if this process has been given that, and escaped as drivers need it.

    SQLAlchemy decodes a file's path only since 2.1, so a % that starts no escape is given to it bare.

    >>> reveal(sqlite_uri(Path("/100%/a%20b.db")))
    'sqlite:////100%/a%2520b.db'
    """
    if uri.startswith(SQLITE):
        return re.sub("%25(?![0-9A-Fa-f]{2})", "%", uri)
    ambient = os.environ.get(VARIABLE, "")
    whole = _concealed.get(uri) or (ambient if _public(ambient) == uri else uri)
    if login := _LOGIN.search(whole):
        whole = whole[: login.start()] + quote(login[0][:-1], "%:") + whole[login.end() - 1 :]
    place, mark, query = whole.partition("?")
    return place + mark + query.replace("@", "%40")


def _public(uri: str) -> str:
    if uri.startswith((SQLITE, "file:")):
        return uri
    place, _, query = _LOGIN.sub(lambda login: login[0].partition(":")[0] + "@", uri, count=1).partition("?")
    kept = "&".join(pair for pair in query.split("&") if not masking.is_secret(*pair.partition("=")[::2]))
    return f"{place}?{kept}" if kept else place


def sqlite_path(uri: str) -> Path | None:
    return Path(unquote(uri.removeprefix(SQLITE).partition("?")[0])) if uri.startswith(SQLITE) else None


def sqlite_uri(database: Path) -> str:
    """
    >>> sqlite_uri(Path("/why? 100%/runs.db"))
    'sqlite:////why%3F 100%25/runs.db'
    """
    return SQLITE + str(database).replace("%", "%25").replace("?", "%3F")


def file_path(uri: str) -> Path:
    return Path(unquote(urlsplit(uri).path))


def is_served(uri: str) -> bool:
    return uri.startswith(("http", "databricks"))


def is_database(uri: str) -> bool:
    return bool(re.match(r"(sqlite|postgresql|mysql|mssql)(\+\w+)?:", uri))


def artifact_home(uri: str) -> Path:
    """Where a new experiment of a store without a server keeps its artifacts."""
    return (database.parent if (database := sqlite_path(uri)) else Path("outputs").resolve()) / "artifacts"


def mlflow_environment() -> dict[str, str]:
    """The environment for a process that imports MLflow. The user's own variables win."""
    return {"MLFLOW_DISABLE_TELEMETRY": "true", **os.environ}


@contextlib.contextmanager
def using_mlflow() -> Iterator[None]:
    """Import and call MLflow within this, in the command's own process. Its own seven retries would take minutes."""
    disabled = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with environment({"MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2"} | mlflow_environment()):
            yield
    finally:
        logging.disable(disabled)


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "runner")
