"""Runs from an experiment on an MLflow server or in its database."""

import collections
import functools
import math
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from runner.external.runs import NO_CURVE, RUN, RUN_ID, DataFrame, Logged, Runs, logged_frame
from runner.logs.runs import Curve, as_curve
from runner.logs.scores import has_finished
from runner.tracking.reading import read_curves, read_runs


def read_experiment(uri: str, experiment: str) -> Runs:
    """A tag becomes a column too, unless a param has its name."""
    runs, left_out = [], collections.Counter[str]()
    for run in read_runs(uri, experiment):
        if reason := reason_to_leave_out("deleted" if run.is_deleted else run.status, run.tags):
            left_out[reason] += 1
            continue
        diverged = has_diverged(run.tags)
        metrics = {name: math.nan if diverged else value for name, value in run.metrics.items()}
        tags = {key: value for key, value in run.tags.items() if key not in run.params | metrics}
        labels = {RUN: run.name, RUN_ID: run.id}
        runs.append(Logged(labels, run.params | tags, metrics, run.step, diverged))
    fetch = functools.partial(_fetch, uri, {run.labels[RUN_ID] for run in runs})
    return replace(logged_frame(f"the experiment {experiment}", runs, left_out, fetch), is_remote=True)


def reason_to_leave_out(state: str | None, tags: Mapping[str, Any]) -> str | None:
    """Our own runs are marked as failed when they diverge. Those stay: without them a candidate would look too good."""
    if state == "deleted":
        return "that had been deleted"
    if not has_finished(state=state) and not has_diverged(tags):
        return "that did not finish"
    if "sweep" in tags and tags.get("phase") in ("tuning", "screening", "leader"):
        return "of a comparison's tuning, or of its leader"
    return None


def has_diverged(tags: Mapping[str, Any]) -> bool:
    return tags.get("outcome") == "diverged"


def _fetch(uri: str, known: Collection[str], metric: str, table: DataFrame) -> list[Curve]:
    wanted = list(table.get(RUN_ID, ()))
    ids = [each for each in wanted if each in known]
    histories = read_curves(uri, metric.removeprefix("metrics."), ids) if ids else []
    curves = dict(zip(ids, map(as_curve, histories), strict=True))
    return [curves.get(each, NO_CURVE) for each in wanted]
