"""How probable an RBM finds the data, in nats per example. Inputs are cut at one half for scoring."""

from types import ModuleType
from typing import NamedTuple

import numpy as np

from runner.backends.base import Purpose
from runner.data.base import Split
from runner.models.base import Weights
from runner.models.gibbs import GibbsStack, base_rate_bias
from runner.settings import Array

MAX_ENUMERATED_UNITS = 20
FLIPS = 4096  # bits flipped for one pseudo-likelihood, over all rows
CLIMBERS, CLIMBS = 500, 10  # rows and steps in the search for modes
TRUSTED_SHARE = 0.25  # of the chains: an AIS estimate with fewer effective samples is not to be trusted


def softplus(x: Array, xp: ModuleType) -> Array:
    """log(1 + e^x), several times faster than `logaddexp`. Past 60 the correction would only underflow."""
    result: Array = xp.maximum(x, 0) + xp.log1p(xp.exp(-xp.minimum(xp.abs(x), 60)))
    return result


def can_enumerate(visible: int, hidden: int) -> bool:
    return min(visible, hidden) <= MAX_ENUMERATED_UNITS


def log_weight(stack: GibbsStack, weights: Weights, split: Split) -> Array:
    """For each row, log Σ_h exp(−E(v, h)) = b·v + Σ softplus(v W + c): minus the free energy."""
    xp = stack.backend.xp
    w, b, c = (part.astype(np.float64) for part in (weights["weight"], *stack.biases(weights)))
    blocks = [_log_weights((x > 0.5).astype(np.float64), w, b, c, xp) for _, x, _ in stack.blocks(split)]
    return stack.backend.host(xp.concatenate(blocks, axis=1))


def pseudo_likelihood(stack: GibbsStack, weights: Weights, split: Split) -> Array:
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


def exact_log_partition(stack: GibbsStack, weights: Weights) -> Array:
    """log Z, by summing in float64 over every state of the smaller layer."""
    xp = stack.backend.xp
    w, b, c = (part.astype(np.float64) for part in (weights["weight"], *stack.biases(weights)))
    if w.shape[1] > w.shape[2]:
        w, b, c = w.swapaxes(1, 2), c, b
    units, others = w.shape[1:]
    block = max(2**15 // others, 1)  # states at a time, to stay in the cache
    total = xp.full(stack.size, -np.inf)
    for start in range(0, 2**units, block):
        stack.pause()
        codes = xp.arange(start, min(start + block, 2**units))
        logs = _log_weights(((codes[None, :, None] >> xp.arange(units)) & 1).astype(np.float64), w, b, c, xp)
        top = logs.max(axis=1)
        total = xp.logaddexp(total, top + xp.log(xp.exp(logs - top[:, None]).sum(axis=1)))
    return stack.backend.host(total)


def _log_weights(states: Array, w: Array, own_bias: Array, other_bias: Array, xp: ModuleType) -> Array:
    result: Array = (states * own_bias).sum(axis=2) + softplus(states @ w + other_bias, xp).sum(axis=2)
    return result


def log_partition_floor(stack: GibbsStack, weights: Weights) -> Array:
    """A certain lower bound on log Z: the sum over the hidden states met while climbing from training rows to modes.

    Annealing can miss a narrow mode with every chain, and then nothing in its weights shows it. This does.
    """
    parts = (stack.backend.host(part).astype(np.float64) for part in (weights["weight"], *stack.biases(weights)))
    floors = []
    for w, b, c in zip(*parts, strict=True):
        v, met = stack.data.train.x[:CLIMBERS], []
        for _ in range(CLIMBS):
            met.append(h := v @ w + c > 0)
            v = h @ w.T + b > 0
        states = np.unique(np.concatenate(met), axis=0)
        floors.append(np.logaddexp.reduce(_log_weights(states[None], w.T, c, b, np)[0]))
    return np.array(floors)


class Estimate(NamedTuple):
    log_partition: Array
    standard_error: Array  # of the logarithm, from the spread of the chains' weights; blind to modes that none found
    effective_samples: Array  # (Σ w)² / Σ w²


def anneal(stack: GibbsStack, weights: Weights, chains: int, temperatures: int) -> Estimate:
    """log Z by annealed importance sampling (Salakhutdinov and Murray 2008).

    Chains start from independent pixels with the training set's frequencies, whose biases are a, and pass
    through p_β(v) ∝ exp((1 − β) a·v + β b·v) Π (1 + exp(β (v W + c))) for evenly spaced β from 0 to 1.
    """
    backend, xp = stack.backend, stack.backend.xp
    w, (b, c) = weights["weight"], stack.biases(weights)
    base = base_rate_bias(stack.data)
    a = backend.array(np.tile(base, (stack.size, 1, 1)))
    shift, no_bias = b - a, backend.zeros(*c.shape)
    start = backend.zeros(stack.size, chains, w.shape[1])
    _, v = stack.fire("ais_v", start, a, stack.noise(Purpose.ANNEALING, 0, 0))
    log_weights = xp.zeros((stack.size, chains))
    for step in range(1, temperatures + 1):
        stack.pause()
        before, beta = (step - 1) / temperatures, step / temperatures
        field = stack.product("ais_h", v, w) + c
        log_weights += (softplus(beta * field, xp) - softplus(before * field, xp)).sum(axis=2)
        log_weights += stack.product("ais_shift", v, shift.swapaxes(1, 2))[:, :, 0] / temperatures
        _, h = stack.fire("ais_h", beta * field, no_bias, stack.noise(Purpose.ANNEALING, 1, step))
        field = stack.product("ais_v", beta * h, w.swapaxes(1, 2))
        _, v = stack.fire("ais_v", field, a + beta * shift, stack.noise(Purpose.ANNEALING, 0, step))
    logs = backend.host(log_weights)
    top = logs.max(axis=1)
    ratios = np.exp(logs - top[:, None])
    mean = ratios.mean(axis=1)
    return Estimate(
        log_partition=np.logaddexp(0, base).sum() + w.shape[2] * np.log(2) + top + np.log(mean),
        standard_error=ratios.std(axis=1, ddof=1) / mean / np.sqrt(chains),
        effective_samples=chains * mean**2 / np.square(ratios).mean(axis=1),
    )
