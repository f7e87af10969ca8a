"""Runs from a folder of logs."""

import collections
import functools
import math
from collections.abc import Mapping, Sequence
from pathlib import Path

from runner.external.experiments import has_diverged, reason_to_leave_out
from runner.external.runs import NO_CURVE, RUN, RUN_ID, DataFrame, Logged, Runs, logged_frame
from runner.logs import files
from runner.logs.runs import EVENTS, Curve, Run, agreed, runs_in
from runner.settings import InputError, suggest


def read_logs(path: Path, *, is_alone: bool = True, experiment: str | None = None) -> Runs:
    """A run is named by its path, from `path` on if that is the only source. MLflow names its own."""
    root = path.resolve()
    tree = files.scan(root) if root.is_dir() else files.Tree(root, [root], [], [])
    kept, left_out = [], collections.Counter[str]()
    for run in _of_experiment(list(runs_in(tree, is_collection=is_alone)), experiment):
        if reason := reason_to_leave_out(run.state, run.settings) if run.curves else "without any numbers":
            left_out[reason] += 1
        else:
            kept.append(run)

    runs, curves_of, lengths = [], {}, collections.Counter[str]()
    for run, curves in zip(kept, _named_curves(kept), strict=True):
        inner = run.path.relative_to(root)
        name = (inner if is_alone and inner.name else path / inner).as_posix()
        labels = {RUN: name} if run.name is None else {RUN: run.name, RUN_ID: run.path.name}
        diverged = has_diverged(run.settings)
        metrics = {metric: math.nan if diverged else float(curve.values[-1]) for metric, curve in curves.items()}
        step = max(int(curve.steps[-1]) for curve in curves.values())
        runs.append(Logged(labels, run.settings, metrics, step, diverged))
        curves_of[labels.get(RUN_ID, name)] = curves
        lengths |= collections.Counter({metric: len(curve.values) for metric, curve in curves.items()})
    name = str(path) if experiment is None else f"the experiment {experiment} in {path}"
    found = logged_frame(name, runs, left_out, functools.partial(_fetch, curves_of))
    for metric, length in lengths.items():
        if length == 1 and not found.is_setting.get(metric):  # a file of results may hold the rate beside the score
            found.is_setting.pop(metric, None)
    return found


def _of_experiment(runs: list[Run], experiment: str | None) -> list[Run]:
    names = {str(run.settings.get("experiment")) for run in runs}
    if experiment not in (None, *names):
        raise InputError(f"the store has no runs of an experiment {experiment!r}. {suggest(str(experiment), names)}")
    return [run for run in runs if experiment in (None, run.settings.get("experiment"))]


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
