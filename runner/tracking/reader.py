"""Reads an experiment's runs, and changes nothing. `reading` runs this in a process of its own."""

import gc
import json
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import sqlalchemy
from mlflow import MlflowClient
from mlflow.entities import Run, ViewType
from mlflow.exceptions import MlflowException

from runner.settings import InputError, suggest
from runner.tracking.address import conceal, reveal
from runner.tracking.schema import require_store

PAGE = 1000  # runs in one request
_LOCKED_OUT = ("UNAUTHENTICATED", "PERMISSION_DENIED")


def answer(uri: str, experiment: str, metric: str | None = None, run_ids: list[str] | None = None) -> list[Any]:
    """The experiment's runs, oldest first. With a `metric`, the steps and values of that in each of `run_ids`."""
    client = _open(conceal(uri))
    if metric is None:
        return [_as_data(run) for run in _runs(client, experiment)]
    histories = (client.get_metric_history(run_id, metric) for run_id in run_ids or ())
    return [[(each.step, each.value) for each in sorted(history, key=lambda m: m.timestamp)] for history in histories]


def _open(uri: str) -> MlflowClient:
    require_store(uri)
    sqlalchemy.event.listen(sqlalchemy.Engine, "before_cursor_execute", _refuse_writing)
    if uri.startswith("file:"):
        trash = Path(re.sub("^file:(//)?", "", uri), ".trash")
        if not trash.is_dir():  # MLflow would make it, and a whole store around it
            raise InputError(f"{trash.parent} is no MLflow store, or has lost its empty folder {trash.name}")
        os.environ.setdefault("MLFLOW_ALLOW_FILE_STORE", "true")
    return MlflowClient(reveal(uri), registry_uri=reveal(uri))


def _refuse_writing(_connection: object, _cursor: object, statement: str, *_: object) -> None:
    if re.match(r"\s*(insert|update|delete|create|alter|drop)\b", statement, re.IGNORECASE):
        raise InputError("MLflow cannot open this store without changing it, so it was left as it is")


def _runs(client: MlflowClient, experiment: str) -> Iterator[Run]:
    found = client.get_experiment_by_name(experiment)
    if found is None:
        names = [each.name for each in client.search_experiments(max_results=100)]
        raise InputError(f"the store has no experiment {experiment!r}. {suggest(experiment, names)}")
    if found.lifecycle_stage != "active":
        raise InputError(f"the experiment {experiment!r} is deleted: restore it first")
    token = None
    while token != "":
        # Oldest first, so that a run which starts meanwhile does not shift the pages.
        page = client.search_runs([found.experiment_id], "", ViewType.ALL, PAGE, ["attributes.start_time ASC"], token)
        yield from page
        token = page.token or ""


def _as_data(run: Run) -> dict[str, Any]:
    return {
        "id": run.info.run_id,
        "name": run.info.run_name or run.info.run_id,
        "status": run.info.status,
        "deleted": run.info.lifecycle_stage != "active",
        "params": run.data.params,
        "metrics": run.data.metrics,
        "tags": {key: value for key, value in run.data.tags.items() if not key.startswith("mlflow.")},
        "step": max((metric.step for metric in run.data.to_proto().metrics), default=None),
    }


def main() -> None:
    gc.set_threshold(100_000)  # MLflow makes some hundred objects for each run, and the collector would take long
    try:
        reply: dict[str, Any] = {"answer": answer(**json.load(sys.stdin))}
    except InputError as error:
        reply = {"refusal": str(error)}
    except ConnectionError as error:
        reply = {"outage": str(error)}
    except MlflowException as error:
        if error.error_code in _LOCKED_OUT:
            remedy = "set MLFLOW_TRACKING_USERNAME and MLFLOW_TRACKING_PASSWORD, or MLFLOW_TRACKING_TOKEN"
            reply = {"refusal": f"the server does not let you read that: {remedy}"}
        else:
            reply = {"outage": error.message}
    print("\n" + json.dumps(reply))


if __name__ == "__main__":
    main()
