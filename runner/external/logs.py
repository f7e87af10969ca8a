"""Runs from a folder of logs."""

import functools
from collections.abc import Mapping, Sequence
from pathlib import Path

from runner.external.runs import NO_CURVE, RUN, RUN_ID, DataFrame, Logged, Runs, logged_frame
from runner.logs import files
from runner.logs.runs import EVENTS, Curve, Run, agreed, runs_in
from runner.settings import InputError, suggest


def read_logs(path: Path, *, is_alone: bool = True, experiment: str | None = None) -> Runs:
    """A run is named by its path, from `path` on if that is the only source. MLflow names its own."""
    root = path.resolve()
    tree = files.scan(root) if root.is_dir() else files.Tree(root, [root], [], [])
    runs = list(runs_in(tree, is_collection=is_alone))
    if experiment not in (None, *(known := {str(run.settings.get("experiment")) for run in runs})):
        raise InputError(f"{path} has no runs of an experiment {experiment!r}. {suggest(str(experiment), known)}")
    runs = [run for run in runs if experiment in (None, run.settings.get("experiment"))]

    logged, curves_of = [], {}
    for run, curves in zip(runs, _named_curves(runs), strict=True):
        inner = run.path.relative_to(root)
        name = (inner if is_alone and inner.name else path / inner).as_posix()
        labels = {RUN: name} if run.name is None else {RUN: run.name, RUN_ID: run.path.name}
        metrics = {metric: float(curve.values[-1]) for metric, curve in curves.items()}
        step = max((int(curve.steps[-1]) for curve in curves.values()), default=None)
        logged.append(Logged(labels, run.settings, metrics, step, run.state))
        curves_of[labels.get(RUN_ID, name)] = curves
    found = logged_frame(str(path), logged, functools.partial(_fetch, curves_of))
    moving = {metric for curves in curves_of.values() for metric, curve in curves.items() if len(curve.values) > 1}
    # A file of results may hold the rate beside the score.
    found.is_setting = {name: is_set for name, is_set in found.is_setting.items() if is_set or name in moving}
    return found


def _named_curves(runs: Sequence[Run]) -> list[dict[str, Curve]]:
    """A name whose places disagree in any run is known only with its place before it, as in `test.json/loss`."""
    disputed = {name for run in runs for name, places in run.curves.items() if agreed(places.values()) is None}
    named: list[dict[str, Curve]] = [{} for _ in runs]
    for run, own in zip(runs, named, strict=True):
        for name, places in run.curves.items():
            if name not in disputed:
                own[name] = agreed(places.values()) or NO_CURVE
            for place, curve in places.items():
                is_plain_folder = place != EVENTS and place.replace("_", "").replace("/", "").isalpha()
                if name in disputed or (is_plain_folder and run.name is None and not name.startswith(place)):
                    own[place + name] = curve
    return named


def _fetch(curves_of: Mapping[str, Mapping[str, Curve]], metric: str, table: DataFrame) -> list[Curve]:
    if RUN not in table:
        return []
    keys = table[RUN_ID].fillna(table[RUN]) if RUN_ID in table else table[RUN]
    owns = (curves_of.get(key, {}) for key in keys)
    return [own.get(metric) or own.get(metric.removeprefix("metrics."), NO_CURVE) for own in owns]
