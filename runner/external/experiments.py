"""Runs from an experiment on an MLflow server or in its database."""

import functools
from collections.abc import Collection
from dataclasses import replace

from runner.external.runs import NO_CURVE, RUN, RUN_ID, DataFrame, Logged, Runs, logged_frame
from runner.logs.runs import Curve, as_curve
from runner.tracking.reading import read_curves, read_runs


def read_experiment(uri: str, experiment: str) -> Runs:
    """A tag becomes a column too, unless a param has its name."""
    runs = []
    for run in read_runs(uri, experiment):
        tags = {key: value for key, value in run.tags.items() if key not in run.params | run.metrics}
        state = "deleted" if run.is_deleted else run.status
        runs.append(Logged({RUN: run.name, RUN_ID: run.id}, run.params | tags, run.metrics, run.step, state))
    fetch = functools.partial(_fetch, uri, {run.labels[RUN_ID] for run in runs})
    return replace(logged_frame(f"the experiment {experiment}", runs, fetch), is_remote=True)


def _fetch(uri: str, known: Collection[str], metric: str, table: DataFrame) -> list[Curve]:
    wanted = list(table.get(RUN_ID, ()))
    ids = [each for each in wanted if each in known]
    histories = read_curves(uri, metric.removeprefix("metrics."), ids) if ids else []
    curves = dict(zip(ids, map(as_curve, histories), strict=True))
    return [curves.get(each, NO_CURVE) for each in wanted]
