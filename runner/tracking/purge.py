"""Deletes a study's runs from a store, and gives their space back. `rm` runs this in a process of its own."""

import contextlib
import json
import sqlite3
import sys
from pathlib import Path

from mlflow import MlflowClient
from mlflow.cli import gc

from runner.tracking.address import is_served, sqlite_path
from runner.tracking.client import Client
from runner.tracking.schema import require_store
from runner.tracking.tables import Tables
from runner.tracking.views import VIEW_TAG


def purge(uri: str, experiment: str, sweep: str, root: str) -> int:
    """Returns how many runs there were. A server only marks them deleted, for its owner's `mlflow gc`."""
    require_store(uri)
    found = MlflowClient(uri).get_experiment_by_name(experiment)
    if found is None or found.lifecycle_stage != "active":
        return 0
    Tables.open(uri, experiment)  # which follows a move of the project's folder
    client = Client(uri, experiment)
    runs = [*client.find("sweep", sweep), *client.find("study", sweep)]
    # A copy of a folder has the same id. The runs are those of the original, for as long as that is there.
    folders = {run.run_id: Path(run.tags.get("folder", root)) for run in runs}
    ids = [run_id for run_id, folder in folders.items() if folder.is_relative_to(root) or not folder.exists()]
    for run_id in ids:
        client.delete(run_id)
    if len(ids) == len(runs) and VIEW_TAG + sweep in found.tags:
        client.client.delete_experiment_tag(found.experiment_id, VIEW_TAG + sweep)
    if ids and not is_served(uri):
        options = [f"--backend-store-uri={uri}", f"--tracking-uri={uri}", f"--run-ids={','.join(ids)}"]
        gc.main(options, standalone_mode=False)
    if ids and (database := sqlite_path(uri)):
        with contextlib.closing(sqlite3.connect(database)) as connection, contextlib.suppress(sqlite3.OperationalError):
            connection.execute("VACUUM")  # if the store is busy, later runs use the space instead
    return len(ids)


if __name__ == "__main__":
    print(purge(**json.load(sys.stdin)))
