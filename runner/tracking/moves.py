"""A store holds absolute paths. When an SQLite store moves with its project, those of our runs are brought along."""

import collections
import contextlib
import functools
import os
from pathlib import Path

from runner.records.made import Made
from runner.settings import InputError
from runner.tracking import edits, model
from runner.tracking.address import artifact_home, file_path, sqlite_path
from runner.tracking.database import Database
from runner.tracking.place import place_tags

_ELSEWHERE = """SELECT artifact_location, run_uuid, value FROM experiments
    JOIN runs USING (experiment_id) JOIN tags USING (run_uuid)
    WHERE artifact_location != ? AND artifact_location LIKE 'file://%' AND key = 'folder'"""


def follow_move(uri: str) -> None:
    """The store has moved if the artifacts of its runs now lie beside it, and it has them under another path."""
    if sqlite_path(uri) is None or (database := Database.open(uri)) is None:
        return
    home = artifact_home(uri)
    folders = collections.defaultdict[str, dict[str, Path]](dict)  # of each run, under its experiment's home
    for old_home, run_id, folder in database.read(_ELSEWHERE, home.as_uri()):
        folders[old_home][run_id] = Path(folder)
    for old_home, runs in folders.items():
        if any((home / run_id).is_dir() for run_id in runs):
            with database.writing():
                _move(database, runs, file_path(old_home), home)
    database.connection.close()


def _move(database: Database, runs: dict[str, Path], old_home: Path, home: Path) -> None:
    """A run's tag says only where to look for the record that lists it: the folder may have come along, or stayed."""
    record_of = functools.cache(_record_of)
    for run_id, old_folder in runs.items():
        moved = Path(os.path.normpath(home / os.path.relpath(old_folder, old_home)))
        records = filter(None, map(record_of, (moved, moved.parent, old_folder, old_folder.parent)))
        if (record := next((each for each in records if run_id in each.runs()), None)) is None:
            continue
        tags, place = database.tags_of(run_id), home.as_uri()
        database.execute("UPDATE runs SET artifact_uri = ? WHERE run_uuid = ?", f"{place}/{run_id}/artifacts", run_id)
        if model_id := tags.get(model.ID):
            change = "UPDATE logged_models SET artifact_location = ? WHERE model_id = ?"
            database.execute(change, f"{place}/models/{model_id}/artifacts", model_id)
        if moved.is_relative_to(record.root):
            database.set_tags(run_id, edits.writable(tags, place_tags(record.root, moved)))
    change = "UPDATE experiments SET artifact_location = ? WHERE experiment_id IN "
    for run_id in runs:
        database.execute(f"{change} (SELECT experiment_id FROM runs WHERE run_uuid = ?)", home.as_uri(), run_id)


def _record_of(root: Path) -> Made | None:
    with contextlib.suppress(InputError, OSError):
        if (root / "plan.json").exists():
            return Made(root)
    return None
