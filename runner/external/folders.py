"""Runs from the folders of our own commands."""

from collections.abc import Sequence
from pathlib import Path

from runner.external.runs import RUN, DataFrame, Logged, Runs, logged_frame
from runner.logs.runs import Curve
from runner.overrides import as_text, flatten
from runner.records.folder import Folder
from runner.records.made import Made

NOT_A_TRIALS = ("task.", "executor.", "tracking.")


def folders_under(root: Path) -> list[Folder]:
    """Those of the trials of every command at or under `root`."""
    return [folder for plan in sorted(root.rglob("plan.json")) for folder in Made(plan.parent).trial_folders()]


def read_folders(name: str, folders: Sequence[Folder]) -> Runs:
    """A run's params are its whole config, its groups' choices and, in a comparison, its candidate and condition."""
    runs = []
    for folder in folders:
        if (about := folder.about()) is None:
            continue
        trial, outcome = about.trial, folder.outcome()
        params = {key: trial["tags"][key] for key in ("candidate", "condition", "phase") if key in trial["tags"]}
        for key, value in (trial["choices"] | flatten(trial["config"])).items():
            if not key.startswith(NOT_A_TRIALS) and "_target_" not in key:
                params[key] = as_text(value) if isinstance(value, list) else value
        runs.append(Logged({RUN: str(folder.path)}, params, outcome.scores, outcome.step, outcome.state))
    found = logged_frame(name, runs, _fetch)
    if "candidate" in found.table and found.table["candidate"].notna().all():  # its tuned settings are part of it
        found.is_setting = {column: column == "condition" for column in found.table}
    return found


def _fetch(metric: str, runs: DataFrame) -> list[Curve]:
    return [Curve(*Folder(Path(path)).points.curve(metric)) for path in runs.get(RUN, ())]
