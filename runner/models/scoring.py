"""Scores of predictions, as a value for each row whose mean is the score. A comparison's intervals need those.

Where a score is no mean over rows, a row's value is the score plus that row's first-order influence on it.
"""

import numpy as np

from runner.metrics import Metric
from runner.settings import Array

FOR_CLASSES = (
    Metric("loss"),
    Metric("accuracy", maximize=True),
    Metric("balanced_accuracy", maximize=True, when="ranking"),
    Metric("auc", maximize=True, when="ranking"),
)
FOR_NUMBERS = Metric("loss"), Metric("rmse"), Metric("mae", when="ranking"), Metric("r2", maximize=True, when="ranking")


def of_classes(logits: Array, labels: Array) -> dict[str, Array]:
    """Each of `FOR_CLASSES` as (K, rows), from `logits` (K, rows, classes). Classes without a row do not count."""
    logits = logits - logits.max(axis=2, keepdims=True)
    log_total = np.log(np.exp(logits).sum(axis=2, dtype=np.float64))
    correct = (logits.argmax(axis=2) == labels).astype(np.float64)
    present, members, counts = np.unique(labels, return_inverse=True, return_counts=True)
    recalls = np.stack([np.bincount(members, row) for row in correct]) / counts
    balanced = _mean(recalls) + (correct - recalls[:, members]) * len(labels) / (len(present) * counts[members])
    sides = present[1:] if logits.shape[2] == 2 or len(present) == 1 else present  # each against the rest
    areas = sum(_auc(logits[:, :, label] - log_total, labels == label) for label in sides)
    return {
        "loss": log_total - logits[:, np.arange(len(labels)), labels],
        "accuracy": correct,
        "balanced_accuracy": balanced,
        "auc": np.asarray(areas / len(sides)) if len(sides) else np.full_like(correct, 0.5),
    }


def of_numbers(outputs: Array, targets: Array, scale: float) -> dict[str, Array]:
    """Each of `FOR_NUMBERS` as (K, rows), from standardised `outputs` (K, rows). `scale` undoes that."""
    errors = outputs.astype(np.float64) - targets
    squares, spreads = errors**2, (targets - targets.mean(dtype=np.float64)) ** 2
    mse, variance = _mean(squares), spreads.mean()
    return {
        "loss": squares,
        "rmse": scale * (squares + mse) / (2 * np.sqrt(np.maximum(mse, 1e-300))),
        "mae": scale * np.abs(errors),
        "r2": 1 - (squares - mse * (spreads / variance - 1)) / variance if variance else 0 * squares,
    }


def _auc(scores: Array, is_positive: Array) -> Array:
    """From the share of the other side that each row beats, with a tie as a half (DeLong et al. 1988)."""
    values = np.empty_like(scores)
    for row, out in zip(scores, values, strict=True):
        positives, negatives = row[is_positive], row[~is_positive]
        wins, losses = _share_below(np.sort(negatives), positives), _share_below(np.sort(positives), negatives)
        area = wins.mean()
        out[is_positive] = area + (wins - area) * len(row) / len(positives)
        out[~is_positive] = area + (1 - losses - area) * len(row) / len(negatives)
    return values


def _share_below(ordered: Array, values: Array) -> Array:
    return np.asarray((ordered.searchsorted(values) + ordered.searchsorted(values, "right")) / (2 * len(ordered)))


def _mean(values: Array) -> Array:
    return np.asarray(values.mean(axis=1, keepdims=True))
