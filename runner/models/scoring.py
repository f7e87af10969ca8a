"""Scores of predictions, as a value for each row whose mean is the score. A comparison's intervals need those.

Where a score is no mean over rows, a row's value is the score plus that row's first-order influence on it.
"""

import numpy as np

from runner.metrics import Metric
from runner.settings import Array

SLICE_ROWS = 2**13  # over the trials that are best scored at a time, so that the work stays in the cache

FOR_CLASSES = (
    Metric("loss"),
    Metric("accuracy", maximize=True),
    Metric("balanced_accuracy", maximize=True, when="ranking"),
    Metric("auc", maximize=True, when="ranking"),
)
FOR_NUMBERS = Metric("loss"), Metric("rmse"), Metric("mae", when="ranking"), Metric("r2", maximize=True, when="ranking")


def working_bytes(rows: int, outputs: int) -> int:
    """Roughly what `of_classes` or `of_numbers` takes for `rows` of one trial, or for a slice of several."""
    return max(rows, SLICE_ROWS) * (200 + 16 * outputs)


def of_classes(logits: Array, labels: Array) -> dict[str, Array]:
    """Each of `FOR_CLASSES` as (K, rows), from `logits` (K, rows, classes) and each trial's own `labels` (K, rows).

    A class that has no row in a trial does not count there.
    """
    trials, _, classes = logits.shape
    logits = logits - logits.max(axis=2, keepdims=True)
    log_total = np.log(np.exp(logits).sum(axis=2, dtype=np.float64))
    correct = (logits.argmax(axis=2) == labels).astype(np.float64)
    cells = labels + classes * np.arange(trials)[:, None]  # a number for each pair of a trial and a class
    counts = np.bincount(cells.ravel(), minlength=trials * classes).reshape(trials, classes)
    return {
        "loss": log_total - np.take_along_axis(logits, labels[:, :, None], axis=2)[:, :, 0],
        "accuracy": correct,
        "balanced_accuracy": _balanced_accuracy(correct, cells, counts),
        "auc": _mean_auc(logits, log_total, labels, counts),
    }


def of_numbers(outputs: Array, targets: Array, scale: Array) -> dict[str, Array]:
    """Each of `FOR_NUMBERS` as (K, rows), from standardised `outputs` and `targets`. `scale` (K, 1) undoes that."""
    errors = outputs.astype(np.float64) - targets
    squares = errors**2
    mse = squares.mean(axis=1, keepdims=True)
    centres = np.array([[own.mean(dtype=np.float64)] for own in targets])
    spreads = (targets - centres) ** 2
    variance = spreads.mean(axis=1, keepdims=True)
    with np.errstate(divide="ignore", invalid="ignore"):
        r2 = 1 - (squares - mse * (spreads / variance - 1)) / variance
    return {
        "loss": squares,
        "rmse": scale * (squares + mse) / (2 * np.sqrt(np.maximum(mse, 1e-300))),
        "mae": scale * np.abs(errors),
        "r2": np.where(variance > 0, r2, 0 * squares),
    }


def _balanced_accuracy(correct: Array, cells: Array, counts: Array) -> Array:
    """The mean of the classes' recalls. A row moves it by its distance from its class's recall, times its weight."""
    hits = np.bincount(cells.ravel(), correct.ravel(), counts.size).reshape(counts.shape)
    recalls = hits / np.maximum(counts, 1)
    present = np.count_nonzero(counts, axis=1, keepdims=True)
    influence = (correct - recalls.take(cells)) * correct.shape[1] / (present * counts.take(cells))
    return np.asarray(_mean_where(recalls, counts > 0) + influence)


def _mean_auc(logits: Array, log_total: Array, labels: Array, counts: Array) -> Array:
    """The mean AUC of each class against the rest, or one half where a trial's rows are all of one class."""
    is_counted = (counts > 0) & (counts < labels.shape[1])
    if logits.shape[2] == 2:
        is_counted[:, 0] = False  # it would mirror the other
    total = np.zeros(labels.shape)
    for label in np.flatnonzero(is_counted.any(axis=0)):
        trials = np.flatnonzero(is_counted[:, label])
        total[trials] += _auc(logits[trials, :, label] - log_total[trials], labels[trials] == label)
    counted = np.count_nonzero(is_counted, axis=1, keepdims=True)
    return np.where(counted > 0, total / np.maximum(counted, 1), 0.5)


def _auc(scores: Array, is_positive: Array) -> Array:
    """From the share of the other side that each row beats, with a tie as a half (DeLong et al. 1988)."""
    rows = scores.shape[1]
    positives = np.count_nonzero(is_positive, axis=1, keepdims=True)
    negatives = rows - positives
    beaten = _opponents_beaten(scores, is_positive)
    wins, losses = beaten / negatives, beaten / positives  # a positive row's share, and a negative row's
    area = _mean_where(wins, is_positive)
    influence = np.where(is_positive, (wins - area) * rows / positives, (1 - losses - area) * rows / negatives)
    return np.asarray(area + influence)


def _opponents_beaten(scores: Array, is_positive: Array) -> Array:
    """For each row of each trial, how many rows of the other side score lower, with a tie as a half."""
    trials, rows = scores.shape
    order = scores.argsort(axis=1) + rows * np.arange(trials)[:, None]  # into the flattened arrays
    ordered, sides = scores.take(order), is_positive.take(order)
    is_new = np.ones((trials, rows), bool)
    is_new[:, 1:] = ordered[:, 1:] != ordered[:, :-1]
    levels = is_new.cumsum(axis=1) - 1 + rows * np.arange(trials)[:, None]  # tied rows share one
    counts = np.bincount((levels + sides * scores.size).ravel(), minlength=2 * scores.size).reshape(2, trials, rows)
    below = counts.cumsum(axis=2) - counts / 2  # [side, trial, level]
    beaten = np.empty(scores.size)
    beaten[order] = below.take(levels + ~sides * scores.size)
    return beaten.reshape(trials, rows)


def _mean_where(values: Array, is_marked: Array) -> Array:
    """(K, 1): each trial's mean over its marked places. A masked sum would round by where the others lie."""
    return np.array(
        [[own[marks].sum() / np.count_nonzero(marks)] for own, marks in zip(values, is_marked, strict=True)]
    )
