"""An RBM's log Z from both sides: by annealed importance sampling, and by the same path in reverse.

Salakhutdinov and Murray (2008); Burda, Grosse and Salakhutdinov (2015), arXiv:1412.8566.
"""

import itertools
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from runner.backends.base import Purpose
from runner.models.base import Weights
from runner.models.rbm.gibbs import Gibbs
from runner.models.rbm.likelihood import log_weights, softplus
from runner.settings import Array, SettingError

CLUSTERS, MODES = 32, 15  # in the mixture that annealing starts from
FITTED_ROWS, ROUNDS = 4000, 10
CLIMBED_UNITS, SWEEPS = 10_000, 5  # over all the states that climb to modes
SHARPEST = 6.0  # of a component's logits, so that it leaves room around itself
TRUSTED_GAP, TRUSTED_ERROR = 2.0, 0.5  # nats
MAX_CHAINS, MAX_TEMPERATURES = 100_000, 1_000_000


class Estimate(NamedTuple):
    """Each is (K,)."""

    log_partition: Array  # errs low, and so flatters a model
    reverse: Array  # errs high, where the model is true to its data
    standard_error: Array  # of the first, from the spread of the chains' weights; blind to modes that none found
    effective_samples: Array  # (Σ w)² / Σ w²
    floor: Array  # a certain lower bound: the sum over the modes that were found


def check_effort(chains: int, temperatures: int, prefix: str = "") -> None:
    """Raise `SettingError` for an estimate that cannot be made. `prefix` is that of the two settings' names."""
    if chains < 2:
        raise SettingError(f"{prefix}chains", chains, "at least 2, to give an error bar")
    if chains > MAX_CHAINS:
        raise SettingError(f"{prefix}chains", chains, f"at most {MAX_CHAINS:,}")
    if temperatures > MAX_TEMPERATURES:
        raise SettingError(f"{prefix}temperatures", temperatures, f"at most {MAX_TEMPERATURES:,}")


def distrust(gap: float, standard_error: float, shortfall: float) -> str:
    """Why an estimate cannot be trusted, if it cannot. `gap` is that between the two sides."""
    if shortfall > 3 * standard_error + 0.1:
        return "its chains missed modes, and fell short of a certain lower bound"
    if standard_error > TRUSTED_ERROR:
        return "a few chains carry all its weight"
    if abs(gap) > TRUSTED_GAP:
        return f"it differs from that of reverse AIS by over {TRUSTED_GAP:g} nats"
    return ""


def clusters(rows: Array) -> tuple[Array, Array]:
    """The logits (CLUSTERS, features) and the shares of a mixture of Bernoullis, fitted to `rows` by EM."""
    rows = (rows[:: len(rows) // FITTED_ROWS + 1] > 0.5).astype(np.float32)
    means = 0.5 * _spread(rows, CLUSTERS) + 0.48 * rows.mean(axis=0) + 0.01
    sizes = np.ones(CLUSTERS, np.float32)
    for _ in range(ROUNDS):
        logs = rows @ np.log(means / (1 - means)).T + np.log1p(-means).sum(axis=1) + np.log(sizes)
        members = np.exp(np.maximum(logs - np.logaddexp.reduce(logs, axis=1, keepdims=True), -40))
        sizes = members.sum(axis=0) + 1
        means = (members.T @ rows + 0.5) / sizes[:, None]
    return np.log(means / (1 - means)), sizes / sizes.sum()


def modes(w: Array, b: Array, c: Array, rows: Array) -> tuple[Array, Array]:
    """One trial's hidden states that no single flip improves, heaviest first, and their log weights.

    They are climbed to from the states of `rows`, with v summed out: under large weights a Gibbs chain hardly moves.
    """
    count = max(min(CLIMBED_UNITS // w.shape[1], 500), 16)
    columns = np.ascontiguousarray(w.T)
    h = (_spread(rows, count) @ w + c > 0).astype(w.dtype)
    fields = h @ columns + b
    logs = softplus(fields, np).sum(axis=1)
    for _, unit in itertools.product(range(SWEEPS), range(w.shape[1])):
        change = 1 - 2 * h[:, unit]
        moved = fields + change[:, None] * columns[unit]
        flipped = softplus(moved, np).sum(axis=1)
        better = flipped + change * c[0, unit] > logs
        h[better, unit] = 1 - h[better, unit]
        fields[better] = moved[better]
        logs[better] = flipped[better]
    states = np.unique(h, axis=0).astype(np.float64)
    logs = log_weights(states[None], w.T, c[None], b, np)[0]
    order = np.argsort(-logs, kind="stable")
    return states[order], logs[order]


def anneal(
    stack: Gibbs, weights: Weights, known: Iterable[Array], held_out: Iterable[Array], chains: int, temperatures: int
) -> Estimate:
    """The path starts from a mixture: clusters of each trial's rows `known`, and the model's own heaviest modes.

    One product of Bernoullis would miss the narrow modes that contrastive divergence digs. Reverse chains start from
    each trial's rows `held_out`.
    """
    backend, biases = stack.backend, stack.biases(weights)
    host = backend.host_all({"w": weights["weight"], "b": biases.visible, "c": biases.hidden})
    logits, log_shares, floors = [], [], []
    for w, b, c, rows in zip(host["w"], host["b"], host["c"], known, strict=True):
        stack.pause()
        fitted, shares = clusters(rows)
        states, logs = modes(w, b, c, rows)
        best = np.arange(MODES) % len(states)
        own = np.exp(logs[best] - np.logaddexp.reduce(logs[best])) + 1 / MODES
        logits.append(np.clip(np.vstack([fitted, states[best] @ w.T + b]), -SHARPEST, SHARPEST))
        log_shares.append(np.log(np.concatenate([shares / 2, own / 4]))[None])
        floors.append(np.logaddexp.reduce(logs))

    path = _Path(stack, weights, np.array(logits), np.array(log_shares), chains)
    betas = np.linspace(0, 1, temperatures + 1).tolist()
    forward = path.walk(path.first_states(), betas, stream=0)
    starts = [_spread(rows, chains) > 0.5 for rows in held_out]
    backward = path.walk(backend.array(starts), betas[::-1], stream=3)
    start = weights["weight"].shape[2] * np.log(2)  # log Z where the path begins, with every hidden unit free
    top = forward.max(axis=1)
    ratios = np.exp(forward - top[:, None])
    mean = ratios.mean(axis=1)
    return Estimate(
        log_partition=start + top + np.log(mean),
        reverse=start - backward.mean(axis=1),
        standard_error=ratios.std(axis=1, ddof=1) / mean / np.sqrt(chains),
        effective_samples=chains * mean**2 / np.square(ratios).mean(axis=1),
        floor=np.array(floors),
    )


def _spread(rows: Array, count: int) -> Array:
    """`count` of the rows, at even distances."""
    return np.asarray(rows[np.linspace(0, len(rows) - 1, count).astype(int)])


class _Path:
    """f_β(z, v, h) = π(z) · Bernoulli(v | z)^(1 − β) · exp(−β E(v, h)). Chains are weighed with z and h summed out."""

    def __init__(self, stack: Gibbs, weights: Weights, logits: Array, log_shares: Array, chains: int) -> None:
        backend, w = stack.backend, weights["weight"]
        self.stack, self.xp, self.chains = stack, backend.xp, chains
        self.b, self.c = stack.biases(weights)
        self.hidden = w.shape[2]
        # One product gives the hidden field, each component's log weight and b·v. Its transpose leads back to v.
        self.down = backend.array(self.xp.concatenate([w.swapaxes(1, 2), backend.array(logits), self.b], axis=1))
        self.up = backend.array(self.down.swapaxes(1, 2))
        self.log_shares = backend.array(log_shares, "float64")
        self.log_norms = backend.array(np.logaddexp(0, logits).sum(axis=2)[:, None], "float64")
        self.pattern = stack.buffer("pattern", chains, self.down.shape[1])

    def first_states(self) -> Array:
        return self._step(0.0, self.stack.buffer("no field", self.chains, self.hidden), self.log_shares, 0, 0)

    def walk(self, v: Array, betas: list[float], stream: int) -> Array:
        """Each chain's log weight (K, chains) for the way through `betas`, from the states `v`."""
        xp, total = self.xp, self.xp.zeros((self.stack.size, self.chains))
        for step, (before, beta) in enumerate(itertools.pairwise(betas), 1):
            self.stack.pause()
            fields = self.stack.product("fields", v, self.up)
            field = fields[:, :, : self.hidden] + self.c
            parts = fields[:, :, self.hidden : -1] - self.log_norms
            old, new = (self.log_shares + (1 - each) * parts for each in (before, beta))
            total += (softplus(beta * field, xp) - softplus(before * field, xp)).sum(axis=2)
            total += (beta - before) * fields[:, :, -1] + self._log_sum(new) - self._log_sum(old)
            v = self._step(beta, field, new, stream, step)
        return self.stack.backend.host(total)

    def _step(self, beta: float, field: Array, log_parts: Array, stream: int, step: int) -> Array:
        """Draw h and z, and then v."""
        stack, xp, hidden = self.stack, self.xp, self.hidden
        noises = [stack.noise(Purpose.ANNEALING, stream + part, step) for part in range(3)]
        self.pattern[:, :, :hidden] = beta * stack.fire("h", beta * field, 0 * self.c, noises[0]).sample
        # A backend draws only bits. So z is the first component to fire, each with its share of what is left.
        chances = xp.exp(xp.maximum(log_parts - log_parts.max(axis=2, keepdims=True), -80))
        later = xp.maximum(chances[:, :, ::-1].cumsum(axis=2)[:, :, ::-1] - chances, 1e-200)
        odds = stack.buffer("odds", self.chains, chances.shape[2])
        odds[...] = xp.log(chances / later)
        taken = stack.fire("z", odds, stack.buffer("no bias", 1, chances.shape[2]), noises[1]).sample
        self.pattern[:, :, hidden:-1] = (1 - beta) * taken * (taken.cumsum(axis=2) == 1)
        return stack.fire("v", stack.product("v", self.pattern, self.down), beta * self.b, noises[2]).sample

    def _log_sum(self, logs: Array) -> Array:
        top = logs.max(axis=2, keepdims=True)
        result: Array = top[:, :, 0] + self.xp.log(self.xp.exp(self.xp.maximum(logs - top, -80)).sum(axis=2))
        return result
