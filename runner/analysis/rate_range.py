"""Reads a range of rates off the validation scores of runs whose rate rises steadily (Smith 2017)."""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from runner.settings import Array

WINDOW = 5  # evaluations in the running median
BASIN = 0.1  # the range is where the score is within this share of its whole improvement from its best,
CAUTION = 2  # divided by this: a full run stays at a rate for much longer, and so needs a lower one


class RateRange(NamedTuple):
    low: float
    suggested: float
    high: float


def smoothed(losses: Array) -> Array:
    """The median of `losses` (seeds, evaluations) over seeds, and then over time: no single spike can move it."""
    padded = np.pad(np.median(losses, axis=0), WINDOW // 2, mode="reflect")
    return np.asarray(np.median(sliding_window_view(padded, WINDOW), axis=1))


def find_range(rates: Array, losses: Array) -> RateRange | str:
    """The range, or why there is none. In `losses` lower is better, and a diverged seed is infinite."""
    curve = smoothed(losses)
    best = int(curve.argmin())
    if not np.isfinite(curve[0]) or best < WINDOW:
        return "no rate improved the score: try a lower task.min_lr"
    gain = curve[0] - curve[best]
    noise = np.median(np.abs(losses[:, best - WINDOW : best] - curve[best - WINDOW : best]))
    if not gain > max(3 * noise, 0.01 * abs(curve[0])):
        return "the score improved by little more than its noise: try more task.steps, or a higher task.max_lr"
    if curve[best:].max() < curve[best] + BASIN * gain:
        return "training was still stable at the highest rate: try a higher task.max_lr"
    near_best = rates[curve <= curve[best] + BASIN * gain] / CAUTION
    return RateRange(float(near_best[0]), float(np.sqrt(near_best[0] * near_best[-1])), float(near_best[-1]))
