"""Models: they give gradients and scores, and leave the updates to an optimizer."""

from runner.models.mlp import MLP
from runner.models.rbm import RBM
from runner.models.trained import TrainedMLP, TrainedRBM

__all__ = ["MLP", "RBM", "TrainedMLP", "TrainedRBM"]
