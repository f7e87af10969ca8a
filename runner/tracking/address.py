"""Which store to use, and how to name it without its password."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from runner.settings import NonNegative, SettingError, Settings

SQLITE = "sqlite:///"
UI_PORT = 5000
_PASSWORD = re.compile(r"(?<=://)([^/:@\s]*):\S*(?=@)|(?<=[?&])password=[^&\s]*&?")
_hidden: dict[str, str] = {}  # each URI that has a password, under its form without


@dataclass(frozen=True, kw_only=True)
class Tracking(Settings):
    enabled: bool = True
    uri: str | None = None
    experiment: str = "runner"
    wait_seconds: NonNegative = 30.0

    def check(self) -> None:
        if not self.experiment.strip():
            raise SettingError("experiment", self.experiment, "a name")
        if self.uri and not re.match(r"[\w+-]+://|databricks", self.uri):
            raise SettingError("uri", self.uri, "a URI such as sqlite:///runs.db or http://localhost:5000")


def without_password(text: str) -> str:
    """
    >>> without_password("cannot reach postgresql://ann:p@s/s@db:5432/runs")
    'cannot reach postgresql://ann@db:5432/runs'
    """
    return _PASSWORD.sub(lambda match: match[1] or "", text)


def hide_password(uri: str) -> str:
    """`uri` in a form that can be saved. Its password stays in this process's memory, for `resolve_uri`."""
    if (public := without_password(uri)) != uri:
        _hidden.setdefault(public, uri)  # the command line is read first, and wins
    return public


def resolve_uri(uri: str | None) -> str:
    """The store to use. A URI saved without its password gets it back, if this process has been given it."""
    ambient = hide_password(os.environ.get("MLFLOW_TRACKING_URI", ""))
    uri = uri or ambient or f"{SQLITE}outputs/mlflow.db"
    uri = _hidden.get(uri, uri)
    return f"{SQLITE}{database.resolve()}" if (database := sqlite_path(uri)) else uri


def sqlite_path(uri: str) -> Path | None:
    return Path(uri.removeprefix(SQLITE)) if uri.startswith(SQLITE) else None


def is_served(uri: str) -> bool:
    return uri.startswith(("http", "databricks"))


def ui_link(base: str, experiment_id: str, sweep: str | None = None) -> str:
    """An experiment's runs, or one sweep's charts. Without `workflowType` a new browser lands on a page for LLMs."""
    link = f"{base.rstrip('/')}/#/experiments/{experiment_id}/runs?workflowType=machine_learning"
    return f"{link}&compareRunsMode=CHART&searchFilter=" + quote(f"tags.sweep='{sweep}'") if sweep else link


def mlflow_environment() -> dict[str, str]:
    """The environment for a process that imports MLflow. The user's own variables win."""
    return {"MLFLOW_DISABLE_TELEMETRY": "true", **os.environ}
