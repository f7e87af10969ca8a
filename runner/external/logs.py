"""Runs from a folder of TensorBoard logs."""

import collections
import functools
from pathlib import Path

from runner.external.runs import RUN, Curve, DataFrame, Logged, as_curve, logged_frame
from runner.records.tensorboard import event_folders, read_scalars

KERAS_PARTS = ("train", "validation")  # Keras writes one run into these two folders


def read_logs(root: Path) -> DataFrame:
    """Each folder of event files is a run, named by its path. Folders inside it put their names before their tags."""
    folders = event_folders(root)
    parts = collections.defaultdict[Path, list[Path]](list)
    for folder in folders:  # in which a parent comes before what it holds
        home = next((parent for parent in folder.parents if parent in parts and parent != root), folder)
        if home.name in KERAS_PARTS and home != root:
            home = home.parent
        parts[home].append(folder)

    runs, places = [], {}
    for home, own in parts.items():
        if curves := _curves(home, own):
            name = root.name if home == root else home.relative_to(root).as_posix()
            last_values = {tag: float(curve.values[-1]) for tag, curve in curves.items()}
            runs.append(Logged({RUN: name}, {}, last_values, max(int(each.steps[-1]) for each in curves.values())))
            places[name] = home, own
    left_out = {"without any scalars": len(parts) - len(runs)}
    return logged_frame(str(root), runs, left_out, functools.partial(_fetch, places))


def _fetch(places: dict[str, tuple[Path, list[Path]]], metric: str, runs: DataFrame) -> list[Curve]:
    found = [_curves(*places[name]) if name in places else {} for name in runs.get(RUN, ())]
    return [curves.get(metric, as_curve([])) for curves in found]


def _curves(home: Path, folders: list[Path]) -> dict[str, Curve]:
    points = collections.defaultdict[str, list[tuple[int, float]]](list)
    for folder in folders:
        prefix = "" if folder == home else f"{folder.relative_to(home).as_posix()}/"
        for scalar in read_scalars(folder):
            points[prefix + scalar.tag].append((scalar.step, scalar.value))
    return {tag: as_curve(own) for tag, own in points.items()}
