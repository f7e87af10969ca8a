"""An RBM's log Z from both sides: by annealed importance sampling, and by the same path in reverse.

Salakhutdinov and Murray (2008); Burda, Grosse and Salakhutdinov (2015), arXiv:1412.8566.
"""

import itertools
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from runner.backends.base import Mixture, Purpose, softplus
from runner.models.base import Weights
from runner.models.rbm.gibbs import Gibbs
from runner.models.rbm.likelihood import log_weights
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
        self.stack = stack
        self.b, self.c = stack.biases(weights)
        # One product gives the hidden field, each component's log weight and b·v. Its transpose leads back to v.
        self.down = backend.array(backend.xp.concatenate([w.swapaxes(1, 2), backend.array(logits), self.b], axis=1))
        self.up = backend.array(self.down.swapaxes(1, 2))
        log_norms = np.logaddexp(0, logits).sum(axis=2)[:, None]
        self.mixture = Mixture(backend.array(log_shares, "float64"), backend.array(log_norms, "float64"))
        self.pattern = stack.buffer("pattern", chains, self.down.shape[1])

    def first_states(self) -> Array:
        """With no fields, components are drawn by their shares alone."""
        fields, total = self.stack.backend.zeros(*self.pattern.shape), self._no_weights()
        return self._step(fields, self.mixture._replace(log_norms=0 * self.mixture.log_norms), 0.0, 0.0, 0, 0, total)

    def walk(self, v: Array, betas: list[float], stream: int) -> Array:
        """Each chain's log weight (K, chains) for the way through `betas`, from the states `v`."""
        total = self._no_weights()
        for step, (before, beta) in enumerate(itertools.pairwise(betas), 1):
            self.stack.pause()
            v = self._step(self.stack.product("fields", v, self.up), self.mixture, before, beta, stream, step, total)
        return self.stack.backend.host(total)

    def _no_weights(self) -> Array:
        return self.stack.backend.array(np.zeros(self.pattern.shape[:2]), "float64")

    def _step(
        self, fields: Array, mixture: Mixture, before: float, beta: float, stream: int, step: int, total: Array
    ) -> Array:
        """Weigh the chains, draw h and z, and then v."""
        stack = self.stack
        for_h, for_z, for_v = (stack.noise(Purpose.ANNEALING, stream + part, step) for part in range(3))
        stack.backend.temper(fields, self.c, mixture, before, beta, for_h, for_z.stream, total, self.pattern)
        return stack.fire("v", stack.product("v", self.pattern, self.down), beta * self.b, for_v).sample
