"""Deletes a study's own runs from a store, and gives their space back. `rm` runs this in a process of its own.

It does not call `mlflow gc`, which also deletes every experiment and model that anybody has put in the bin.
"""

import contextlib
import json
import sqlite3
import sys
from collections.abc import Iterator
from pathlib import Path

from mlflow import MlflowClient
from mlflow.exceptions import MlflowException
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

from runner.records.made import Made
from runner.settings import InputError
from runner.tracking import edits, front_page, views
from runner.tracking.address import file_path, is_database, sqlite_path
from runner.tracking.client import as_known, search
from runner.tracking.labels import DESCRIPTION
from runner.tracking.moves import follow_move
from runner.tracking.ownership import is_here, own_runs
from runner.tracking.schema import require_store
from runner.tracking.store import Known
from runner.tracking.writer import Removal


def purge(uri: str, experiment: str, sweep: str, root: str) -> Removal:
    """A server only marks the runs as deleted, for its owner to clear away."""
    require_store(uri)
    follow_move(uri)
    client = MlflowClient(uri, registry_uri=uri)
    ours = _own_runs(client, experiment, sweep, Made(Path(root)))
    here = [run for run in ours if is_here(run, Path(root))]
    registered = _registered(client, here)
    doomed = [run for run in here if run.run_id not in registered]
    _clear_front_page(client, experiment, [run.run_id for run in doomed if "study" in run.tags])
    for run in doomed:
        if run.is_active:
            client.delete_run(run.run_id)
        if is_database(uri):
            _erase(client, run.run_id)
    if doomed and (database := sqlite_path(uri)):
        with contextlib.closing(sqlite3.connect(database)) as connection, contextlib.suppress(sqlite3.OperationalError):
            connection.execute("VACUUM")  # if the store is busy, later runs use the space instead
    return Removal(deleted=len(doomed), elsewhere=len(ours) - len(here), registered=len(here) - len(doomed))


def _own_runs(client: MlflowClient, experiment: str, sweep: str, made: Made) -> list[Known]:
    """An experiment that is in the bin is left whole, so that it can be restored."""
    found = []
    named = client.get_experiment_by_name(experiment)
    if named and named.lifecycle_stage == "active":
        found = [run for tag in ("sweep", "study") for run in search(client, named.experiment_id, tag, sweep)]
    ours = own_runs(found, made)
    unseen = set(made.runs()) - {run.run_id for run in ours}
    return [*ours, *_by_id(client, unseen)]


def _by_id(client: MlflowClient, run_ids: set[str]) -> Iterator[Known]:
    """Runs in an experiment that now has another name, or whose tags were changed. Some may be in another store."""
    for run_id in run_ids:
        try:
            run = client.get_run(run_id)
        except MlflowException as error:
            if error.error_code != "RESOURCE_DOES_NOT_EXIST":
                raise
            continue
        if client.get_experiment(run.info.experiment_id).lifecycle_stage == "active":
            yield as_known(run)


def _registered(client: MlflowClient, runs: list[Known]) -> set[str]:
    """The runs that hold the files of a version in the model registry."""
    found = set()
    for start in range(0, len(runs), 50):  # the filter goes in a URL
        listed = ", ".join(f"'{run.run_id}'" for run in runs[start : start + 50])
        try:
            found |= {str(version.run_id) for version in client.search_model_versions(f"run_id IN ({listed})")}
        except MlflowException:
            if is_database(client.tracking_uri):  # a server may have no registry, and it erases nothing
                raise
    return found


def _clear_front_page(client: MlflowClient, experiment: str, study_runs: list[str]) -> None:
    """Take away our own links to these runs."""
    named = client.get_experiment_by_name(experiment)
    if named is None or named.lifecycle_stage != "active":
        return
    ours = {key: text for key, text in named.tags.items() if edits.is_sealed(text)}
    for run_id in study_runs:
        if views.VIEW_TAG + run_id in ours:
            client.delete_experiment_tag(named.experiment_id, views.VIEW_TAG + run_id)
        if run_id in ours.get(DESCRIPTION, ""):
            client.set_experiment_tag(named.experiment_id, DESCRIPTION, front_page.blank(named.experiment_id))


def _erase(client: MlflowClient, run_id: str) -> None:
    """The artifacts go first, so that a deletion that is cut short can be repeated."""
    place = client.get_run(run_id).info.artifact_uri
    is_its_own = place.endswith(f"/{run_id}/artifacts")
    if is_its_own and not place.startswith("mlflow-artifacts:"):  # only their server can reach those
        get_artifact_repository(place).delete_artifacts()  # type: ignore[no-untyped-call]
        if place.startswith(("file:", "/")):
            with contextlib.suppress(OSError):
                file_path(place).parent.rmdir()
    client._tracking_client.store._hard_delete_run(run_id)  # MLflow's only public way to this is `gc`


if __name__ == "__main__":
    try:
        print(json.dumps(purge(**json.load(sys.stdin))))
    except (InputError, ConnectionError) as error:
        sys.exit(str(error))
