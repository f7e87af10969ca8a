"""A store holds absolute paths. When an SQLite store moves with its project, those of our runs are brought along."""

import collections
from pathlib import Path

from runner.records.made import Made
from runner.tracking.address import artifact_home, file_path, sqlite_path
from runner.tracking.database import Database
from runner.tracking.ownership import PLACE, place_of

_ELSEWHERE = """SELECT artifact_location, run_uuid, value FROM experiments
    JOIN runs USING (experiment_id) JOIN tags USING (run_uuid)
    WHERE artifact_location != ? AND artifact_location LIKE 'file://%' AND key = 'folder'
    AND run_uuid IN (SELECT run_uuid FROM tags WHERE key IN ('sweep', 'study'))"""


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
    records: dict[Path, Made] = {}
    for run_id, old_folder in runs.items():
        folder = old_folder
        if old_folder.is_relative_to(old_home.parent):
            folder = home.parent / old_folder.relative_to(old_home.parent)
        root = folder if (folder / "plan.json").exists() else folder.parent
        is_found = (root / "plan.json").exists()
        if is_found and root not in records:
            records[root] = Made(root)
        if is_found and not records[root].inferred and run_id not in records[root].runs():
            continue  # somebody's copy of one of ours
        artifacts = f"{home.as_uri()}/{run_id}/artifacts"
        database.execute("UPDATE runs SET artifact_uri = ? WHERE run_uuid = ?", artifacts, run_id)
        if folder != old_folder:
            change = "UPDATE tags SET value = ? WHERE run_uuid = ? AND key = ?"
            database.execute(change, str(folder), run_id, "folder")
            if is_found:
                database.execute(change, place_of(root), run_id, PLACE)
    change = "UPDATE experiments SET artifact_location = ? WHERE experiment_id IN "
    for run_id in runs:
        database.execute(f"{change} (SELECT experiment_id FROM runs WHERE run_uuid = ?)", home.as_uri(), run_id)
