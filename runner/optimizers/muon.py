"""Jordan et al. (2024), Muon: An optimizer for hidden layers in neural networks."""

import math
from dataclasses import dataclass

from runner.optimizers.adaptive import AdamW
from runner.optimizers.base import Parameter, Step
from runner.settings import Array, BelowOne, Count, NonNegative


@dataclass(frozen=True, kw_only=True)
class Muon(AdamW):
    """Momentum, made nearly orthogonal before it is applied.

    For a matrix: b = momentum · b + gradient; O = orthogonalised(gradient + momentum · b), or of b without
    nesterov; w −= lr · (0.2 · √max(rows, columns) · O + weight_decay · w). That scale (Liu et al. 2025,
    arXiv:2502.16982) gives the step the size of AdamW's, so that one rate serves the biases too, which
    follow AdamW. Every matrix is treated so, the first and last included: a small model has few others.
    """

    momentum: BelowOne = 0.95
    weight_decay: NonNegative = 0.0
    nesterov: bool = True
    ns_steps: Count = 5

    def update(self, p: Parameter, step: Step) -> None:
        if p.is_bias:
            super().update(p, step)
            return
        velocity = p.state["velocity"]
        velocity *= step.momentum
        velocity += p.gradient
        direction = orthogonalised(p.gradient + step.momentum * velocity if self.nesterov else velocity, self.ns_steps)
        p.value -= step.lr * (0.2 * math.sqrt(max(p.value.shape[1:])) * direction + self.weight_decay * p.value)


def orthogonalised(matrices: Array, iterations: int) -> Array:
    """Push each matrix's singular values towards 1 by the quintic Newton–Schulz iteration."""
    if matrices.shape[1] > matrices.shape[2]:  # work with the smaller Gram matrix
        return orthogonalised(matrices.swapaxes(1, 2).copy(), iterations).swapaxes(1, 2)
    norms = (matrices * matrices).reshape(len(matrices), 1, -1).sum(axis=2, keepdims=True) ** 0.5
    x: Array = matrices / (norms + 1e-7)
    for _ in range(iterations):
        gram = x @ x.swapaxes(1, 2)
        x = 3.4445 * x + (2.0315 * gram @ gram - 4.7750 * gram) @ x
    return x
