"""The curves of several runs, on common steps."""

from collections.abc import Sequence

import numpy as np

from runner.settings import Array
from runner.training.run import Run

FEWEST_POINTS = 5  # that make a curve worth showing


def all_curves(runs: Sequence[Run], metric: str) -> tuple[Array, Array]:
    """The first run's steps, and each run's values there. Splits by group give runs of different lengths."""
    curves = [curve for run in runs if len((curve := run.folder.points.curve(metric))[0])]
    if not curves:
        return np.zeros(0), np.zeros((1, 0))
    return curves[0][0], np.array([np.interp(curves[0][0], steps, values) for steps, values in curves])


def mean_curve(runs: Sequence[Run], metric: str) -> tuple[Array, Array]:
    steps, values = all_curves(runs, metric)
    return steps, values.mean(axis=0)
