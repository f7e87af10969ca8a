"""What an RBM's training and its scoring share."""

import numpy as np

from runner.backends.base import Activation, Noise, Purpose
from runner.data.base import Dataset
from runner.models.base import Weights, Workspace
from runner.settings import Array


def base_rate_bias(data: Dataset) -> Array:
    """The visible biases of the best model without hidden units, smoothed so that none is infinite."""
    rows = len(data.train.x)
    chance = (data.feature_means * rows + 1) / (rows + 2)
    return np.asarray(np.log(chance / (1 - chance)))


class Gibbs(Workspace):
    def noise(self, purpose: Purpose, part: int, step: int) -> Noise:
        return Noise(self.seeds, purpose.stream(part), step)

    def biases(self, weights: Weights) -> tuple[Array, Array]:
        """The visible and the hidden bias; one that the model lacks is zeros."""
        _, visible, hidden = weights["weight"].shape
        return (
            weights.get("visible_bias", self.buffer("zeros", 1, visible)),
            weights.get("hidden_bias", self.buffer("zeros", 1, hidden)),
        )

    def fire(self, name: str, field: Array, bias: Array, noise: Noise | None) -> tuple[Array, Array]:
        """σ(field + bias), in place, and a sample of it. Without noise the probabilities stand in for the sample."""
        if noise is None:
            self.backend.activate(field, bias, Activation.SIGMOID)
            return field, field
        sample = self.buffer((name, "sample"), *field.shape[1:])
        self.backend.sigmoid_sample(field, bias, noise, sample)
        return field, sample
