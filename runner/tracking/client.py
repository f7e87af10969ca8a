"""A store, through MLflow's own calls. These take seconds to import, and tens of milliseconds for each run."""

import contextlib
import posixpath
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from mlflow import MlflowClient
from mlflow.entities import LoggedModelOutput, Metric, Param, Run, RunTag, ViewType
from mlflow.exceptions import ERROR_CODE_TO_HTTP_STATUS, MlflowException
from requests import HTTPError

from runner.masking import mask
from runner.settings import InputError
from runner.tracking import edits, model, views
from runner.tracking.address import artifact_home, is_database, is_served
from runner.tracking.making import make_store
from runner.tracking.store import ExperimentClosed, Known, Update

LOG_IN = "set MLFLOW_TRACKING_USERNAME and MLFLOW_TRACKING_PASSWORD, or MLFLOW_TRACKING_TOKEN"
_REFUSALS = ("INVALID_PARAMETER_VALUE", "RESOURCE_DOES_NOT_EXIST", "INVALID_STATE")
_UNAUTHORIZED, _FORBIDDEN, _NOT_FOUND = 401, 403, 404
_LISTED = 50  # ids in one filter, which may go in a URL


def in_pages(run_ids: Sequence[str]) -> Iterator[str]:
    """As a filter lists them."""
    for first in range(0, len(run_ids), _LISTED):
        yield "(" + ", ".join(f"'{run_id}'" for run_id in run_ids[first : first + _LISTED]) + ")"


def as_known(run: Run) -> Known:
    return Known(run.info.run_id, run.data.tags, run.info.status, run.info.lifecycle_stage == "active")


def is_absent(error: MlflowException) -> bool:
    """Whether the store lacks what was named, or is too old to know the call."""
    return _status(error) == _NOT_FOUND


def reason(error: MlflowException) -> str:
    return mask(" ".join(error.message.split()))[:400]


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

    def get(self, run_ids: Sequence[str]) -> list[Known]:
        with self._logged_in():
            searches = (f"attributes.run_id IN {listed}" for listed in in_pages(run_ids))
            pages = [self.client.search_runs([self.experiment_id], search, ViewType.ALL) for search in searches]
        return [as_known(run) for page in pages for run in page]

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

    def log_model(self, run_id: str, name: str, files: Mapping[str, Path]) -> None:
        """A server before MLflow 3 keeps no such list."""
        try:
            with self._logged_in():
                model_id = self.client.create_logged_model(self.experiment_id, name, run_id).model_id
                self.client.set_tag(run_id, model.ID, model_id)
                for path in files.values():
                    self.client.log_model_artifact(model_id, str(path))
                self.client.log_outputs(run_id, [LoggedModelOutput(model_id, 0)])
                self.client.finalize_logged_model(model_id, "READY")
        except MlflowException as error:
            if not is_absent(error):
                raise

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
        kind = {"mlflow.experimentKind": "custom_model_development"}
        experiment_id = str(self.client.create_experiment(self.experiment, home, kind))
        for key, text in views.front_page(experiment_id).items():
            self.client.set_experiment_tag(experiment_id, key, text)
        return experiment_id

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
                raise InputError(f"the server refused the login: {LOG_IN}") from None
            if _status(error) == _FORBIDDEN:
                raise ExperimentClosed(self.experiment, "is one that this login has no permission to edit") from None
            raise

    def _write(self, update: Update, record: Callable[[str], None]) -> None:
        client, tags = self.client, {}
        if not update.run_id:
            first_tags = update.first_tags | edits.writable({}, update.tags)
            update.run_id = client.create_run(self.experiment_id, update.began, first_tags, update.name).info.run_id
            record(update.run_id)
        else:
            if update.tags:
                tags = edits.writable(client.get_run(update.run_id).data.tags, update.tags)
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
        if update.status not in (None, "RUNNING"):
            client.set_terminated(update.run_id, update.status, update.ended)


def _status(error: MlflowException | HTTPError) -> int | None:
    if isinstance(error, MlflowException):
        return ERROR_CODE_TO_HTTP_STATUS.get(error.error_code)
    return None if error.response is None else error.response.status_code
