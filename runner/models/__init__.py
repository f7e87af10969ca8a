"""Models: they give gradients and scores, and leave the updates to an optimizer.

A new kind is a module beside `mlp.py`, with a subclass of each of `Model`, `Stack` and `Trained` from `base.py`. It is
imported here, and has a file in conf/model. No other code names a kind.
"""

from runner.models.mlp import MLP, TrainedMLP
from runner.models.rbm import RBM
from runner.models.rbm.trained import TrainedRBM

__all__ = ["MLP", "RBM", "TrainedMLP", "TrainedRBM"]
