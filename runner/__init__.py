"""Finds which learning-rate schedule trains a model best, and whether the difference is real."""

import os
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from runner.models import TrainedMLP, TrainedRBM

__all__ = ["load"]


def load(path: str | os.PathLike[str]) -> "TrainedMLP | TrainedRBM":
    """The trained model in a run folder, or in a weights.npz taken from one or from MLflow."""
    from runner.records.weights import load_weights  # every process imports this package, and few need Numba

    return load_weights(path)
