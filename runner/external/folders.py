"""Runs from the folders of our own commands."""

import collections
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
    runs, left_out = [], collections.Counter[str]()
    for folder in folders:
        if (about := folder.about()) is None:
            continue
        trial, outcome = about.trial, folder.outcome()
        if outcome.state not in ("completed", "diverged"):
            left_out["that did not finish"] += 1
        elif trial["tags"].get("phase") in ("tuning", "screening", "leader"):
            left_out["of a comparison's tuning, or of its leader"] += 1
        else:
            params = {key: trial["tags"][key] for key in ("candidate", "condition") if key in trial["tags"]}
            for key, value in (trial["choices"] | flatten(trial["config"])).items():
                if not key.startswith(NOT_A_TRIALS) and "_target_" not in key:
                    params[key] = as_text(value) if isinstance(value, list) else value
            labels = {RUN: str(folder.path)}
            runs.append(Logged(labels, params, outcome.scores, outcome.step, outcome.state == "diverged"))
    return logged_frame(name, runs, left_out, _fetch)


def _fetch(metric: str, runs: DataFrame) -> list[Curve]:
    return [Curve(*Folder(Path(path)).points.curve(metric)) for path in runs.get(RUN, ())]
