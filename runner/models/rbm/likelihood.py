"""How probable an RBM finds the data, in nats per example. Inputs are cut at one half for scoring."""

from collections.abc import Iterable
from types import ModuleType

import numpy as np

from runner.backends.base import softplus
from runner.models.base import Weights
from runner.models.rbm.gibbs import Gibbs
from runner.settings import Array

MAX_ENUMERATED_UNITS = 20
FLIPS = 4096  # bits flipped for one pseudo-likelihood, over all rows


def can_enumerate(visible: int, hidden: int) -> bool:
    return min(visible, hidden) <= MAX_ENUMERATED_UNITS


def log_weight(stack: Gibbs, weights: Weights, blocks: Iterable[Array]) -> Array:
    """For each row of the `blocks` (K, rows, bits), log Σ_h exp(−E(v, h)) = b·v + Σ softplus(v W + c).

    That is minus the free energy. It comes back on the host.
    """
    xp = stack.backend.xp
    w, b, c = (part.astype(np.float64) for part in (weights["weight"], *stack.biases(weights)))
    logs = [log_weights((x > 0.5).astype(np.float64), w, b, c, xp) for x in blocks]
    return stack.backend.host(xp.concatenate(logs, axis=1))


def pseudo_likelihood(stack: Gibbs, weights: Weights, blocks: Iterable[Array], rows: int) -> Array:
    """For each of the `rows` that the `blocks` hold in all, Σ_i log p(v_i | the other bits). It stays on the backend.

    Each row tests FLIPS / rows of its bits, taken in turn, and the sum is scaled up to all of them. The
    choice is fixed, so trials and evaluations are compared on the same bits; on few rows it is exact.
    """
    xp, w, biases = stack.backend.xp, weights["weight"], stack.biases(weights)
    bits = w.shape[1]
    per_row = min(-(-FLIPS // rows), bits)
    total, start = xp.zeros((stack.size, rows)), 0
    for x in blocks:
        v = (x > 0.5).astype(x.dtype)
        row = xp.arange(x.shape[1])
        field = stack.product("field", v, w) + biases.hidden
        unflipped = softplus(field, xp)
        for turn in range(per_row):
            bit = ((start + row) * per_row + turn) % bits
            change = 1 - 2 * v.reshape(stack.size, -1).take(row * bits + bit, axis=1)
            flipped = softplus(field + change[:, :, None] * w.take(bit, axis=1), xp)
            gain = change * biases.visible[:, 0].take(bit, axis=1) + (flipped - unflipped).sum(axis=2)
            total[:, start : start + len(row)] -= softplus(gain, xp)
        start += len(row)
    result: Array = total * bits / per_row
    return result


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
        states = (codes[None, :, None] >> xp.arange(units)) & 1
        logs = log_weights(states.astype(np.float64), w, b, c, xp)
        top = logs.max(axis=1)
        total = xp.logaddexp(total, top + xp.log(xp.exp(logs - top[:, None]).sum(axis=1)))
    return stack.backend.host(total)


def log_weights(states: Array, w: Array, own_bias: Array, other_bias: Array, xp: ModuleType) -> Array:
    """For each of one layer's `states`, the log of its weight summed over the other layer."""
    result: Array = (states @ own_bias.swapaxes(1, 2))[:, :, 0] + softplus(states @ w + other_bias, xp).sum(axis=2)
    return result
