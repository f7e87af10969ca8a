"""An RBM's two conditionals, which its training, its scoring and the trained model share."""

from typing import NamedTuple

from runner.backends.base import Activation, Layers, Noise
from runner.models.base import Weights, Workspace
from runner.settings import Array


class Units(NamedTuple):
    """A layer's probabilities of being on, and a sample. Where none was drawn, the probabilities stand in for it."""

    means: Array
    sample: Array


class Gibbs(Workspace):
    """Results lie in the buffers `name`, until that name is used again."""

    def biases(self, weights: Weights) -> Layers:
        """One that the model lacks is zeros."""
        _, visible, hidden = weights["weight"].shape
        return Layers(
            weights.get("visible_bias", self.buffer("zeros", 1, visible)),
            weights.get("hidden_bias", self.buffer("zeros", 1, hidden)),
        )

    def up(self, name: str, weights: Weights, v: Array, noise: Noise | None = None, *, binary: bool = False) -> Units:
        """p(h = 1 | v) = σ(v W + c). `binary` promises that `v` holds only zeros and ones."""
        field = self.product(name, v, weights["weight"], binary=binary)
        return self.fire(name, field, self.biases(weights).hidden, noise)

    def down(self, name: str, weights: Weights, h: Array, noise: Noise | None = None) -> Units:
        """p(v = 1 | h) = σ(h Wᵀ + b), for a sample `h`."""
        field = self.product(name, h, weights["weight"].swapaxes(1, 2), binary=True)
        return self.fire(name, field, self.biases(weights).visible, noise)

    def fire(self, name: str, field: Array, bias: Array, noise: Noise | None) -> Units:
        """σ(field + bias), in place, and with `noise` a sample of it."""
        if noise is None:
            self.backend.activate(field, bias, Activation.SIGMOID)
            return Units(field, field)
        sample = self.buffer((name, "sample"), *field.shape[1:])
        self.backend.sigmoid_sample(field, bias, noise, sample)
        return Units(field, sample)
