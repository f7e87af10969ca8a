"""Reads anybody's experiment, and changes nothing.

A database is read by plain queries, on columns that MLflow has kept since 1.3: its own client insists on one schema,
and writes to a store as it opens it.
"""

import collections
import contextlib
import math
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from runner import masking
from runner.settings import InputError, suggest
from runner.tracking.address import is_database, reveal, settle, sqlite_path, sqlite_uri, using_mlflow
from runner.tracking.schema import connected, name_of

PAGE = 1000  # runs in one request to a server
_POINT = ("value", "is_nan", "step")


@dataclass
class StoredRun:
    id: str
    name: str
    status: str
    is_deleted: bool
    params: dict[str, str] = field(default_factory=dict)
    tags: dict[str, str] = field(default_factory=dict)
    metrics: dict[str, float] = field(default_factory=dict)  # the last value of each
    step: int | None = None  # the last at which it logged any

    def add_metric(self, name: str, value: float, is_nan: bool, step: int) -> None:
        self.metrics[name] = _number(value, is_nan)
        self.step = max(step, self.step or 0)


def store_at(uri: str | None) -> str:
    """The store that a URI names, or the path of a SQLite file or of an mlruns folder. By default, the usual one."""
    if uri and ":" not in uri and uri != "databricks":
        path = Path(uri).expanduser().resolve()
        return f"file://{path}" if path.is_dir() else sqlite_uri(path)
    return settle(uri)


def read_runs(uri: str, experiment: str) -> list[StoredRun]:
    """Oldest first, without MLflow's own tags and without secrets."""
    runs = _from_database(uri, experiment) if is_database(uri) else _from_server(uri, experiment)
    secrets = masking.known()
    for run in runs:
        run.name = run.tags.get("mlflow.runName") or run.name or run.id
        tags = {key: text for key, text in run.tags.items() if not key.startswith("mlflow.")}
        run.tags, run.params = masking.mask_values(tags, secrets), masking.mask_values(run.params, secrets)
    return runs


def read_curves(uri: str, metric: str, run_ids: Sequence[str]) -> list[list[tuple[int, float]]]:
    """The steps and values of one metric in each run, in the order in which they were logged."""
    if not is_database(uri):
        with _client(uri) as client:
            histories = [sorted(client.get_metric_history(run, metric), key=lambda x: x.timestamp) for run in run_ids]
        return [[(point.step, _number(point.value)) for point in history] for history in histories]
    curves = collections.defaultdict[str, list[tuple[int, float]]](list)
    with _reading(uri) as connection:
        points = _table("metrics", "run_uuid", "key", "timestamp", *_POINT)
        for first in range(0, len(run_ids), PAGE // 2):
            wanted = points.c.key == metric, points.c.run_uuid.in_(run_ids[first : first + PAGE // 2])
            for point in connection.execute(points.select().where(*wanted).order_by(points.c.timestamp)):
                curves[point.run_uuid].append((point.step, _number(point.value, point.is_nan)))
    return [curves[run_id] for run_id in run_ids]


def _from_database(uri: str, experiment: str) -> list[StoredRun]:
    with _reading(uri) as connection:
        listed = connection.execute(_table("experiments", "name", "experiment_id", "lifecycle_stage").select())
        number = _id_of(experiment, {name: (number, stage) for name, number, stage in listed})
        table = _table("runs", "run_uuid", "name", "status", "lifecycle_stage", "experiment_id", "start_time")
        own = table.select().where(table.c.experiment_id == number)
        found = connection.execute(own.order_by(table.c.start_time, table.c.run_uuid))
        runs = {run_id: StoredRun(run_id, name, status, stage != "active") for run_id, name, status, stage, *_ in found}

        def rows(name: str, *columns: str) -> Iterator[tuple[StoredRun, list[Any]]]:
            part = _table(name, "run_uuid", "key", *columns)
            query = part.select().where(part.c.run_uuid.in_(own.with_only_columns(table.c.run_uuid)))
            return ((runs[run_id], row) for run_id, *row in connection.execute(query) if run_id in runs)

        for run, (key, text) in rows("params", "value"):
            run.params[key] = text
        for run, (key, text) in rows("tags", "value"):
            run.tags[key] = text or ""
        for run, point in rows("latest_metrics", *_POINT):
            run.add_metric(*point)
    return list(runs.values())


def _from_server(uri: str, experiment: str) -> list[StoredRun]:
    with _client(uri) as client:
        from mlflow.entities import ViewType

        named = client.get_experiment_by_name(experiment)
        listed = [named] if named else client.search_experiments(max_results=100)
        number = _id_of(experiment, {each.name: (each.experiment_id, each.lifecycle_stage) for each in listed})
        runs, token = [], None
        while token != "":  # oldest first, so that a run which starts meanwhile does not shift the pages
            page = client.search_runs([number], "", ViewType.ALL, PAGE, ["attributes.start_time ASC"], token)
            token = page.token or ""
            for info, data in ((run.info, run.data) for run in page):
                is_deleted = info.lifecycle_stage != "active"
                runs.append(StoredRun(info.run_id, info.run_name, info.status, is_deleted, data.params, data.tags))
                for point in data.to_proto().metrics:
                    runs[-1].add_metric(point.key, point.value, False, point.step)
    return runs


def _id_of(experiment: str, experiments: dict[str, tuple[Any, str]]) -> Any:
    if experiment not in experiments:
        raise InputError(f"the store has no experiment {experiment!r}. {suggest(experiment, experiments)}")
    number, stage = experiments[experiment]
    if stage != "active":
        raise InputError(f"the experiment {experiment!r} is deleted: restore it first")
    return number


def _number(value: float, is_nan: bool = False) -> float:
    """MLflow's databases hold an infinity as the largest float."""
    if is_nan:
        return math.nan
    return math.copysign(math.inf, value) if abs(value) == sys.float_info.max else value


def _table(name: str, *columns: str) -> Any:
    import sqlalchemy

    return sqlalchemy.table(name, *map(sqlalchemy.column, columns))


@contextlib.contextmanager
def _reading(uri: str) -> Iterator[Any]:
    import sqlalchemy

    if (database := sqlite_path(uri)) and not database.is_file():
        raise InputError(f"there is no MLflow store at {database}")
    with connected(uri) as connection:
        try:
            is_store = sqlalchemy.inspect(connection).has_table("latest_metrics")
        except sqlalchemy.exc.DatabaseError as error:
            if isinstance(error, sqlalchemy.exc.OperationalError):
                raise
            is_store = False
        if not is_store:
            raise InputError(f"{name_of(uri)} is no store of MLflow 1.3 or later")
        yield connection


@contextlib.contextmanager
def _client(uri: str) -> Iterator[Any]:
    with using_mlflow():
        from mlflow import MlflowClient, MlflowException

        from runner.tracking.client import LOG_IN, reason

        try:
            yield MlflowClient(reveal(uri), registry_uri=reveal(uri))
        except MlflowException as error:
            if error.error_code in ("UNAUTHENTICATED", "PERMISSION_DENIED"):
                raise InputError(f"the server does not let you read that: {LOG_IN}") from None
            raise ConnectionError(f"cannot read {uri}: {reason(error)}") from None
