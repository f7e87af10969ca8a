"""Deletes the runs that a folder's record lists, and gives their space back.

It does not call `mlflow gc`, which also deletes every experiment and model that anybody has put in the bin.
"""

import contextlib
import sqlite3
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from mlflow import MlflowClient
from mlflow.entities import Run
from mlflow.exceptions import MlflowException
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

from runner.records.made import Made
from runner.tracking import edits, model, views
from runner.tracking.address import file_path, is_database, reveal, sqlite_path
from runner.tracking.client import as_known, in_pages, is_absent, reason
from runner.tracking.moves import follow_move
from runner.tracking.place import is_here
from runner.tracking.schema import require_store


class Removal(NamedTuple):
    """What became of a study's runs."""

    deleted: int = 0
    elsewhere: int = 0  # they stay, since they were made for another copy of the folder
    registered: int = 0  # they stay, since the model registry refers to them


def purge(uri: str, made: Made) -> Removal:
    """A server only marks the runs as deleted, for its owner to clear away."""
    require_store(uri)
    follow_move(uri)
    try:
        client = MlflowClient(reveal(uri), registry_uri=reveal(uri))
        ours = list(_runs(client, made.runs()))
        here = [run for run in ours if is_here(as_known(run), made.root)]
        registered = _registered(client, here)
        doomed = [run for run in here if run.info.run_id not in registered]
        for run in doomed:
            _delete(client, run)
    except MlflowException as error:
        raise ConnectionError(reason(error)) from None
    if doomed and (database := sqlite_path(uri)):
        with contextlib.closing(sqlite3.connect(database)) as connection, contextlib.suppress(sqlite3.OperationalError):
            connection.execute("VACUUM")  # if the store is busy, later runs use the space instead
    return Removal(deleted=len(doomed), elsewhere=len(ours) - len(here), registered=len(here) - len(doomed))


def _runs(client: MlflowClient, run_ids: Sequence[str]) -> Iterator[Run]:
    """Some may be in another store. An experiment that is in the bin is left whole, so that it can be restored."""
    for run_id in run_ids:
        with _unless_absent():
            run = client.get_run(run_id)
            if client.get_experiment(run.info.experiment_id).lifecycle_stage == "active":
                yield run


def _registered(client: MlflowClient, runs: Sequence[Run]) -> set[str]:
    """The runs that hold the files of a version in the model registry."""
    found = set()
    for listed in in_pages([run.info.run_id for run in runs]):
        try:
            found |= {str(version.run_id) for version in client.search_model_versions(f"run_id IN {listed}")}
        except MlflowException:
            if is_database(client.tracking_uri):  # a server may have no registry, and it erases nothing
                raise
    return found


def _delete(client: MlflowClient, run: Run) -> None:
    """The run itself goes last, so that a deletion that is cut short can be repeated."""
    run_id, is_for_good = run.info.run_id, is_database(client.tracking_uri)
    store = client._tracking_client.store  # MLflow's only public way to delete for good is `gc`
    if "study" in run.data.tags:
        for key, text in client.get_experiment(run.info.experiment_id).tags.items():
            if key.startswith(views.VIEW_TAG + run_id) and edits.is_sealed(text):
                with _unless_absent():
                    client.delete_experiment_tag(run.info.experiment_id, key)
    if model_id := run.data.tags.get(model.ID):
        with _unless_absent():
            if is_for_good:
                _delete_artifacts(client.get_logged_model(model_id).artifact_location, model_id)
                store._hard_delete_logged_model(model_id)
            else:
                client.delete_logged_model(model_id)
    if run.info.lifecycle_stage == "active":
        client.delete_run(run_id)
    if is_for_good:
        _delete_artifacts(run.info.artifact_uri, run_id)
        store._hard_delete_run(run_id)


def _delete_artifacts(place: str, owner: str) -> None:
    is_its_own = place.endswith(f"/{owner}/artifacts")
    if is_its_own and not place.startswith("mlflow-artifacts:"):  # only their server can reach those
        get_artifact_repository(place).delete_artifacts()  # type: ignore[no-untyped-call]
        if place.startswith(("file:", "/")):
            with contextlib.suppress(OSError):
                file_path(place).parent.rmdir()


@contextlib.contextmanager
def _unless_absent() -> Iterator[None]:
    try:
        yield
    except MlflowException as error:
        if not is_absent(error):
            raise
