"""The curves of several runs, on common steps."""

from collections.abc import Iterable

import numpy as np

from runner.settings import Array
from runner.training.run import Run

FEWEST_POINTS = 5  # that make a curve worth showing
BUCKETS = 700  # as many as a panel has pixels across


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


def aligned(curves: Iterable[tuple[Array, Array]]) -> tuple[Array, Array]:
    """The first curve's steps, as far as all of them go, and a row of each curve's values there."""
    curves = [(steps, values) for steps, values in curves if len(steps)]
    if not curves:
        return np.zeros(0), np.zeros((1, 0))
    steps = curves[0][0]
    steps = steps[(steps >= max(own[0] for own, _ in curves)) & (steps <= min(own[-1] for own, _ in curves))]
    return steps, np.array([np.interp(steps, *curve) for curve in curves])


def curves_of(runs: Iterable[Run], metric: str) -> tuple[Array, Array]:
    return aligned(run.folder.points.curve(metric) for run in runs)
