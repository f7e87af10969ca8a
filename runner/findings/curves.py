"""The curves of several runs, on common steps."""

from collections.abc import Sequence

import numpy as np

from runner.settings import Array
from runner.training.run import Run

FEWEST_POINTS = 5  # that make a curve worth showing
BUCKETS = 1500  # more than any axes have pixels across


def extremes(values: Array, buckets: int = BUCKETS) -> Array:
    """The places of the lowest and highest value in each stretch, and of both ends.

    Drawn, these look like all the points. Evenly spaced ones could miss every peak of a cycle.
    """
    size = -(-len(values) // buckets)
    if size <= 2:
        return np.arange(len(values))
    stretches = np.pad(values, (0, -len(values) % size), mode="edge").reshape(-1, size)
    starts = np.arange(len(stretches)) * size
    lowest, highest = starts + stretches.argmin(axis=1), starts + stretches.argmax(axis=1)
    return np.unique(np.concatenate([[0, len(values) - 1], lowest, highest]))


def all_curves(runs: Sequence[Run], metric: str) -> tuple[Array, Array]:
    """The first run's steps, and each run's values there. Splits by group give runs of different lengths."""
    curves = [curve for run in runs if len((curve := run.folder.points.curve(metric))[0])]
    if not curves:
        return np.zeros(0), np.zeros((1, 0))
    return curves[0][0], np.array([np.interp(curves[0][0], steps, values) for steps, values in curves])


def mean_curve(runs: Sequence[Run], metric: str) -> tuple[Array, Array]:
    steps, values = all_curves(runs, metric)
    return steps, values.mean(axis=0)
