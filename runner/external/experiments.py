"""Runs from an MLflow experiment."""

import collections
import functools
import math
import sys
from typing import Any

from runner.external.runs import RUN, Curve, DataFrame, Logged, as_curve, logged_frame
from runner.tracking.reading import ask, store_at

RUN_ID = "run_id"


def read_experiment(experiment: str, tracking_uri: str | None) -> DataFrame:
    """A tag becomes a column too, unless a param has its name."""
    uri = store_at(tracking_uri)
    runs, left_out = [], collections.Counter[str]()
    for run in ask(uri, experiment):
        if reason := _reason_to_leave_out(run):
            left_out[reason] += 1
            continue
        diverged = run["tags"].get("outcome") == "diverged"
        metrics = {name: math.nan if diverged else _unclamped(value) for name, value in run["metrics"].items()}
        tags = {key: value for key, value in run["tags"].items() if key not in run["params"] | metrics}
        labels = {RUN: run["name"], RUN_ID: run["id"]}
        runs.append(Logged(labels, run["params"] | tags, metrics, run["step"], diverged))
    return logged_frame(f"the experiment {experiment}", runs, left_out, functools.partial(_fetch, uri, experiment))


def _reason_to_leave_out(run: dict[str, Any]) -> str | None:
    """Our own runs are marked as failed when they diverge. Those stay: without them a candidate would look too good."""
    if run["deleted"]:
        return "that had been deleted"
    if run["status"] != "FINISHED" and run["tags"].get("outcome") != "diverged":
        return "that did not finish"
    if "sweep" in run["tags"] and run["tags"].get("phase") in ("tuning", "screening", "leader"):
        return "of a comparison's tuning, or of its leader"
    return None


def _unclamped(value: float) -> float:
    """MLflow's databases hold an infinity as the largest float."""
    return math.copysign(math.inf, value) if abs(value) == sys.float_info.max else value


def _fetch(uri: str, experiment: str, metric: str, runs: DataFrame) -> list[Curve]:
    return [as_curve(points) for points in ask(uri, experiment, metric=metric, run_ids=list(runs.get(RUN_ID, ())))]
