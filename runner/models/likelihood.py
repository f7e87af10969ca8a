"""How probable an RBM finds the data, in nats per example. Inputs are cut at one half for scoring."""

from types import ModuleType

import numpy as np

from runner.data.base import Split
from runner.models.base import Weights
from runner.models.gibbs import Gibbs
from runner.settings import Array

MAX_ENUMERATED_UNITS = 20
FLIPS = 4096  # bits flipped for one pseudo-likelihood, over all rows


def softplus(x: Array, xp: ModuleType) -> Array:
    """log(1 + e^x), several times faster than `logaddexp`. Past 60 the correction would only underflow."""
    result: Array = xp.maximum(x, 0) + xp.log1p(xp.exp(-xp.minimum(xp.abs(x), 60)))
    return result


def can_enumerate(visible: int, hidden: int) -> bool:
    return min(visible, hidden) <= MAX_ENUMERATED_UNITS


def log_weight(stack: Gibbs, weights: Weights, split: Split) -> Array:
    """For each row, log Σ_h exp(−E(v, h)) = b·v + Σ softplus(v W + c): minus the free energy."""
    xp = stack.backend.xp
    w, b, c = (part.astype(np.float64) for part in (weights["weight"], *stack.biases(weights)))
    blocks = [log_weights((x > 0.5).astype(np.float64), w, b, c, xp) for _, x, _ in stack.blocks(split)]
    return stack.backend.host(xp.concatenate(blocks, axis=1))


def pseudo_likelihood(stack: Gibbs, weights: Weights, split: Split) -> Array:
    """For each row, Σ_i log p(v_i | the other bits).

    Each row tests FLIPS / rows of its bits, taken in turn, and the sum is scaled up to all of them. The
    choice is fixed, so trials and evaluations are compared on the same bits; on few rows it is exact.
    """
    backend, xp, (rows, bits) = stack.backend, stack.backend.xp, split.x.shape
    per_row = min(-(-FLIPS // rows), bits)
    w, (b, c) = weights["weight"], stack.biases(weights)
    total = xp.zeros((stack.size, rows))
    for start, x, _ in stack.blocks(split):
        v, row = (x > 0.5).astype(x.dtype), xp.arange(x.shape[1])
        field = stack.product("field", v, w) + c
        unflipped = softplus(field, xp)
        for turn in range(per_row):
            bit = ((start + row) * per_row + turn) % bits
            change = 1 - 2 * v[0, row, bit]
            flipped = softplus(field + change[:, None] * w.take(bit, axis=1), xp)
            gain = change * b[:, 0].take(bit, axis=1) + (flipped - unflipped).sum(axis=2)
            total[:, start : start + x.shape[1]] -= softplus(gain, xp)
    return backend.host(total * bits / per_row)


def exact_log_partition(stack: Gibbs, weights: Weights) -> Array:
    """log Z, by summing in float64 over every state of the smaller layer."""
    xp = stack.backend.xp
    w, b, c = (part.astype(np.float64) for part in (weights["weight"], *stack.biases(weights)))
    if w.shape[1] > w.shape[2]:
        w, b, c = w.swapaxes(1, 2), c, b
    units, others = w.shape[1:]
    block = max(stack.backend.block_values // others, 1)  # states at a time
    total = xp.full(stack.size, -np.inf)
    for start in range(0, 2**units, block):
        stack.pause()
        codes = xp.arange(start, min(start + block, 2**units))
        logs = log_weights(((codes[None, :, None] >> xp.arange(units)) & 1).astype(np.float64), w, b, c, xp)
        top = logs.max(axis=1)
        total = xp.logaddexp(total, top + xp.log(xp.exp(logs - top[:, None]).sum(axis=1)))
    return stack.backend.host(total)


def log_weights(states: Array, w: Array, own_bias: Array, other_bias: Array, xp: ModuleType) -> Array:
    """For each of one layer's `states`, the log of its weight summed over the other layer."""
    result: Array = (states @ own_bias.swapaxes(1, 2))[:, :, 0] + softplus(states @ w + other_bias, xp).sum(axis=2)
    return result
