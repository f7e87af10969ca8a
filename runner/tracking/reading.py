"""Asks `reader` about an experiment. MLflow stays out of this process, and so does what it does on import."""

import json
import subprocess
import sys
from pathlib import Path
from typing import Any

from runner.settings import InputError
from runner.tracking.address import mlflow_environment, reveal, settle, sqlite_uri


def store_at(uri: str | None) -> str:
    """The store that a URI names, or the path of a SQLite file or of an mlruns folder. By default, the usual one."""
    if uri and ":" not in uri and uri != "databricks":
        path = Path(uri).expanduser().resolve()
        return f"file://{path}" if path.is_dir() else sqlite_uri(path)
    return settle(uri)


def ask(uri: str, experiment: str, **question: Any) -> list[Any]:
    """`reader.answer`, with the same arguments."""
    finished = subprocess.run(
        [sys.executable, "-m", "runner.tracking.reader"],
        input=json.dumps({"uri": reveal(uri), "experiment": experiment, **question}),
        capture_output=True,
        text=True,
        env={"MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2"} | mlflow_environment(),  # its own seven take minutes
    )
    if finished.returncode:
        reply = {"outage": finished.stderr.strip().rpartition("\n")[2]}
    else:
        reply = json.loads(finished.stdout.splitlines()[-1])
    if "refusal" in reply:
        raise InputError(reply["refusal"])
    if "outage" in reply:
        raise ConnectionError(f"cannot read {uri}: {reply['outage'].replace(reveal(uri), uri)}")
    return list(reply["answer"])
