"""A store, through MLflow's own calls. These take seconds to import, and tens of milliseconds for each run."""

import contextlib
import os
import posixpath
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from mlflow import MlflowClient
from mlflow.entities import Metric, Param, Run, RunTag, ViewType
from mlflow.exceptions import ERROR_CODE_TO_HTTP_STATUS, MlflowException
from requests import HTTPError

from runner.settings import InputError
from runner.tracking import edits, front_page
from runner.tracking.address import artifact_home, is_database, is_served, reveal, sqlite_path, sqlite_uri
from runner.tracking.labels import DESCRIPTION
from runner.tracking.schema import has_schema, making
from runner.tracking.store import ExperimentClosed, Known, Update

_REFUSALS = ("INVALID_PARAMETER_VALUE", "RESOURCE_DOES_NOT_EXIST", "INVALID_STATE")
_UNAUTHORIZED, _FORBIDDEN = 401, 403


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
            MlflowClient(reveal(sqlite_uri(draft))).search_experiments(max_results=1)
            with draft.open("rb") as file:
                os.fsync(file.fileno())
            draft.replace(database)


def search(client: MlflowClient, experiment_id: str, tag: str, value: str) -> list[Known]:
    found, token = [], None
    while token != "":
        page = client.search_runs([experiment_id], f"tags.{tag} = '{value}'", ViewType.ALL, page_token=token)
        found += [as_known(run) for run in page]
        token = page.token or ""
    return found


def as_known(run: Run) -> Known:
    info = run.info
    return Known(info.run_id, run.data.tags, info.status, info.lifecycle_stage == "active", info.start_time or 0)


class Client:
    batch_points, batch_runs = 5_000, 8

    def __init__(self, uri: str, experiment: str) -> None:
        self.experiment = experiment
        if is_database(uri):
            make_store(uri)
        try:
            with self._logged_in():
                self.client = MlflowClient(uri)
                found = self.client.get_experiment_by_name(experiment)
                self.experiment_id = str(found.experiment_id) if found else self._create_experiment(uri)
                self._require_active()
        except MlflowException as error:
            if error.error_code in (*_REFUSALS, "ENDPOINT_NOT_FOUND"):
                raise InputError(error.message) from None
            raise

    def find(self, tag: str, value: str) -> list[Known]:
        with self._logged_in():
            return search(self.client, self.experiment_id, tag, value)

    def write(self, updates: list[Update], record: Callable[[str], None]) -> None:
        for update in updates:
            try:
                with self._logged_in():
                    self._write(update, record)
            except MlflowException as error:
                if error.error_code not in _REFUSALS:
                    raise
                self._require_active()
                is_deleted = error.error_code == "RESOURCE_DOES_NOT_EXIST" or "'active' state" in error.message
                update.refusal = "" if is_deleted and update.run_id else error.message
            except (ImportError, PermissionError) as error:  # of the place for artifacts
                update.refusal = str(error)

    def experiment_tags(self) -> dict[str, str]:
        with self._logged_in():
            return dict(self.client.get_experiment(self.experiment_id).tags)

    def tag_experiment(self, tags: dict[str, str]) -> None:
        with self._logged_in():
            self._require_active()
            for key, text in tags.items():
                self.client.set_experiment_tag(self.experiment_id, key, text)

    def delete(self, run_id: str) -> None:
        with self._logged_in():
            self.client.delete_run(run_id)

    def _create_experiment(self, uri: str) -> str:
        home = None if is_served(uri) else artifact_home(uri).as_uri()
        tags = {"mlflow.experimentKind": "custom_model_development", DESCRIPTION: front_page.blank()}
        return str(self.client.create_experiment(self.experiment, home, tags))

    def _require_active(self) -> None:
        if self.client.get_experiment(self.experiment_id).lifecycle_stage != "active":
            raise ExperimentClosed(self.experiment, "is deleted")

    @contextlib.contextmanager
    def _logged_in(self) -> Iterator[None]:
        """A server's 401 and 403 are answers, which no waiting will change."""
        try:
            yield
        except (MlflowException, HTTPError) as error:
            if _status(error) == _UNAUTHORIZED:
                remedy = "set MLFLOW_TRACKING_USERNAME and MLFLOW_TRACKING_PASSWORD, or MLFLOW_TRACKING_TOKEN"
                raise InputError(f"the server refused the login: {remedy}") from None
            if _status(error) == _FORBIDDEN:
                raise ExperimentClosed(self.experiment, "is one that this login has no permission to edit") from None
            raise

    def _write(self, update: Update, record: Callable[[str], None]) -> None:
        client, tags = self.client, {}
        if not update.run_id:
            first_tags = update.first_tags | edits.writable({}, update.tags, {})
            update.run_id = client.create_run(self.experiment_id, update.began, first_tags, update.name).info.run_id
            record(update.run_id)
        else:
            if update.tags:
                tags = edits.writable(client.get_run(update.run_id).data.tags, update.tags, update.earlier_tags)
            if update.status == "RUNNING":
                client.update_run(update.run_id, "RUNNING")
        try:
            metrics = [Metric(update.names[code], x, stamp, step) for step, code, x, stamp in update.points.tolist()]
            params = [Param(*item) for item in update.params.items()]
            client.log_batch(update.run_id, metrics, params, [RunTag(*item) for item in tags.items()], synchronous=True)
            for name, path in update.artifacts.items():
                client.log_artifact(update.run_id, str(path), posixpath.dirname(name) or None)
        except (MlflowException, ImportError, PermissionError) as error:
            is_final = not isinstance(error, MlflowException) or error.error_code in _REFUSALS
            if is_final:  # it will get no more, so it must not seem to run on
                client.set_terminated(update.run_id, "KILLED")
            raise
        if update.status != "RUNNING":
            client.set_terminated(update.run_id, update.status, update.ended)


def _status(error: MlflowException | HTTPError) -> int | None:
    if isinstance(error, MlflowException):
        return ERROR_CODE_TO_HTTP_STATUS.get(error.error_code)
    return None if error.response is None else error.response.status_code
