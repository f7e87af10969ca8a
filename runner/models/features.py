"""How good an RBM's hidden units are as features: the accuracy of a linear classifier on them."""

from collections.abc import Callable

import numpy as np

from runner.settings import Array

FITTED_ROWS = 20_000
SHRINKAGE = 1e-3  # of the mean variance, added to each, since units may be dead or alike


def fit_classifier(features: Callable[[Array], Array], x: Array, y: Array, classes: int) -> Callable[[Array], Array]:
    """Linear discriminant analysis, which has nothing to tune. Returns a function from rows to classes."""
    stride = len(x) // FITTED_ROWS + 1
    x, y, sums, squares = x[::stride], y[::stride, 0].astype(np.intp), np.zeros(1), np.zeros(1)
    for start in range(0, len(x), 512):
        block = features(x[start : start + 512]).astype(np.float64)
        sums = sums + (y[start : start + 512] == np.arange(classes)[:, None]) @ block
        squares = squares + block.T @ block
    counts = np.maximum(np.bincount(y, minlength=classes), 1e-9)
    means = sums / counts[:, None]
    within = np.nan_to_num((squares - means.T @ sums) / len(x))
    ridge = SHRINKAGE * np.trace(within) / len(within) + 1e-9
    slopes = np.linalg.solve(within + ridge * np.eye(len(within)), means.T)
    offsets = np.log(counts) - (means * slopes.T).sum(axis=1) / 2
    return lambda rows: np.concatenate(
        [(features(rows[start : start + 512]) @ slopes + offsets).argmax(axis=1) for start in range(0, len(rows), 512)]
    )
