"""How good an RBM's hidden units are as features: whether they move, and how well a linear classifier does."""

from collections.abc import Callable, Sequence

import numpy as np

from runner.data.dataset import Dataset, Split
from runner.data.stacked import EVAL_ROWS
from runner.models.rbm.metrics import FEATURES
from runner.settings import Array

FITTED_ROWS = 20_000
SHRINKAGE = 1e-3  # of the mean variance, added to each, since units may be dead or alike


def scores(w: Array, c: Array, data: Dataset, splits: Sequence[str]) -> dict[str, Array]:
    """For one trial's weights and hidden bias: the share of units that no row moves, and which rows they get right."""

    def features(rows: Split) -> Array:
        return np.asarray(0.5 + 0.5 * np.tanh((rows.x @ w + c) / 2))

    some = features(data.train.part(slice(EVAL_ROWS)))
    is_stuck = (some.max(axis=0) < 0.01) | (some.min(axis=0) > 0.99)
    found = {"hidden/stuck": is_stuck.mean(keepdims=True)}
    if data.encoding.classes:
        slopes, offsets = _discriminant(features, data.train)
        for name in splits:
            split: Split = getattr(data, name)
            guesses = [(features(block) @ slopes + offsets).argmax(axis=1) for block in split.blocks(EVAL_ROWS)]
            found[f"{name}/{FEATURES.name}"] = (np.concatenate(guesses) == split.labels).astype(np.float64)
    return found


def _discriminant(features: Callable[[Split], Array], train: Split) -> tuple[Array, Array]:
    """The slopes and the offsets of linear discriminant analysis, which has nothing to tune."""
    train = train.part(slice(None, None, len(train.rows) // FITTED_ROWS + 1))
    counts = np.maximum(train.class_counts, 1e-9)
    sums, squares = np.zeros(1), np.zeros(1)
    for block in train.blocks(EVAL_ROWS):
        values = features(block).astype(np.float64)
        sums = sums + (block.labels == np.arange(len(counts))[:, None]) @ values
        squares = squares + values.T @ values
    means = sums / counts[:, None]
    within = np.nan_to_num((squares - means.T @ sums) / len(train.rows))
    ridge = SHRINKAGE * np.trace(within) / len(within) + 1e-9
    slopes = np.linalg.solve(within + ridge * np.eye(len(within)), means.T)
    return slopes, np.log(counts) - (means * slopes.T).sum(axis=1) / 2
