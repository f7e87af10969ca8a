"""A store, through MLflow's own calls. These take seconds to import, and tens of milliseconds for each run."""

import os
import tempfile
from pathlib import Path

from mlflow import MlflowClient
from mlflow.entities import Metric, Param, RunTag, ViewType
from mlflow.exceptions import MlflowException

from runner.settings import InputError
from runner.tracking.address import artifact_home, is_database, is_served, sqlite_path, sqlite_uri
from runner.tracking.schema import has_schema, making
from runner.tracking.store import Known, Update

_REFUSALS = ("INVALID_PARAMETER_VALUE", "RESOURCE_DOES_NOT_EXIST", "INVALID_STATE")
_LOCKED_OUT = ("UNAUTHENTICATED", "PERMISSION_DENIED")


def make_store(uri: str) -> None:
    """Give MLflow's schema to a database that has none of it. This is the one place that changes a schema."""
    with making(uri):
        if has_schema(uri, wait_seconds=60):
            return
        database = sqlite_path(uri)
        if database is None or (database.exists() and database.stat().st_size):
            MlflowClient(uri).search_experiments(max_results=1)
            return
        # Aside, and then moved into place: MLflow cannot go on from migrations that were cut short.
        with tempfile.TemporaryDirectory(prefix=f".{database.name}.", dir=database.parent) as aside:
            draft = Path(aside, database.name)
            MlflowClient(sqlite_uri(draft)).search_experiments(max_results=1)
            with draft.open("rb") as file:
                os.fsync(file.fileno())
            draft.replace(database)


class Client:
    batch_points, batch_runs = 5_000, 8

    def __init__(self, uri: str, experiment: str) -> None:
        if is_database(uri):
            make_store(uri)
        try:
            self.client = MlflowClient(uri)
            if (found := self.client.get_experiment_by_name(experiment)) is None:
                tags = {"mlflow.experimentKind": "custom_model_development"}
                home = None if is_served(uri) else artifact_home(uri).as_uri()
                found = self.client.get_experiment(self.client.create_experiment(experiment, home, tags))
        except MlflowException as error:
            if error.error_code in _LOCKED_OUT:
                remedy = "set MLFLOW_TRACKING_USERNAME and MLFLOW_TRACKING_PASSWORD, or MLFLOW_TRACKING_TOKEN"
                raise InputError(f"the server refused the login: {remedy}") from None
            if error.error_code in (*_REFUSALS, "ENDPOINT_NOT_FOUND") or "database schema" in error.message:
                raise InputError(error.message) from None
            raise
        if found.lifecycle_stage != "active":
            raise InputError(
                f"the experiment {experiment!r} is deleted: restore it, or set another tracking.experiment"
            )
        self.experiment_id = str(found.experiment_id)

    def find(self, tag: str, value: str) -> list[Known]:
        known, token = list[Known](), None
        while token != "":
            page = self.client.search_runs(
                [self.experiment_id], f"tags.{tag} = '{value}'", ViewType.ALL, page_token=token
            )
            known += [
                Known(r.info.run_id, r.data.tags, r.info.status, r.info.lifecycle_stage == "active") for r in page
            ]
            token = page.token or ""
        return known

    def write(self, updates: list[Update]) -> None:
        for update in updates:
            try:
                self._write(update)
            except MlflowException as error:
                if error.error_code not in _REFUSALS + _LOCKED_OUT:
                    raise
                is_deleted = error.error_code == "RESOURCE_DOES_NOT_EXIST" or "'active' state" in error.message
                update.refusal = "" if is_deleted and update.run_id else error.message
            except (ImportError, PermissionError) as error:  # of the place for artifacts
                update.refusal = str(error)

    def tag_experiment(self, key: str, value: str) -> None:
        self.client.set_experiment_tag(self.experiment_id, key, value)

    def delete(self, run_id: str) -> None:
        self.client.delete_run(run_id)

    def _write(self, update: Update) -> None:
        client, tags = self.client, [RunTag(*item) for item in update.tags.items()]
        if not update.run_id:
            update.run_id, tags = (
                client.create_run(self.experiment_id, update.began, update.tags, update.name).info.run_id,
                [],
            )
        elif update.status == "RUNNING":
            client.update_run(update.run_id, "RUNNING")
        try:
            metrics = [Metric(update.names[code], x, stamp, step) for step, code, x, stamp in update.points.tolist()]
            client.log_batch(update.run_id, metrics, [Param(*item) for item in update.params.items()], tags, True)
            for path in update.artifacts:
                client.log_artifact(update.run_id, str(path))
        except (MlflowException, ImportError, PermissionError) as error:
            if getattr(error, "error_code", _REFUSALS[0]) in _REFUSALS:  # it will get no more, so it must not run on
                client.set_terminated(update.run_id, "KILLED")
            raise
        if update.status != "RUNNING":
            client.set_terminated(update.run_id, update.status, update.ended)
