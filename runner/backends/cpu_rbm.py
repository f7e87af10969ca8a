"""The NumPy backend's steps of an RBM that need no kernel of their own. `Backend` says what each computes."""

import numpy as np

from runner.backends import cpu_kernels
from runner.backends.base import Activation, Layers, Mixture, Noise, softplus
from runner.settings import Array


def track_mean(x: Array, rate: float, mean: Array, move: Array) -> None:
    _sum_rows(x, move)
    move[...] = rate * (move / x.shape[1] - mean)
    mean += move


def join_phases(data: Layers, model: Layers, offsets: Layers, out: Layers, hidden_sums: Array) -> None:
    rows, chains = data.visible.shape[1], model.visible.shape[1]
    for first, second, offset, joined in zip(data, model, offsets, out, strict=True):
        np.subtract(first, offset, out=joined[:, :rows])
        np.subtract(second, offset, out=joined[:, rows:])
    out.hidden[:, :rows] *= -1 / rows
    out.hidden[:, rows:] *= 1 / chains
    _sum_rows(out.hidden, hidden_sums)


def temper(
    fields: Array, bias: Array, mixture: Mixture, before: float, beta: float, noise: Noise, component_stream: int,
    total: Array, pattern: Array,
) -> None:  # fmt: skip
    hidden = bias.shape[2]
    field = fields[:, :, :hidden] + bias
    parts = fields[:, :, hidden:-1] - mixture.log_norms
    old, new = (mixture.log_shares + (1 - each) * parts for each in (before, beta))
    total += (softplus(beta * field, np) - softplus(before * field, np)).sum(axis=2)
    total += (beta - before) * fields[:, :, -1] + _log_sum(new) - _log_sum(old)

    pattern[:, :, :hidden] = beta * _sample(beta * field, noise)
    chances = np.exp(np.maximum(new - new.max(axis=2, keepdims=True), -80))
    later = np.maximum(chances[:, :, ::-1].cumsum(axis=2)[:, :, ::-1] - chances, 1e-200)
    taken = _sample(np.log(chances / later).astype(fields.dtype), noise._replace(stream=component_stream))
    pattern[:, :, hidden:-1] = (1 - beta) * taken * (taken.cumsum(axis=2) == 1)


def _sum_rows(x: Array, out: Array) -> None:
    cpu_kernels.activation_gradient(x, x, int(Activation.IDENTITY), out)


def _sample(logits: Array, noise: Noise) -> Array:
    out = np.empty_like(logits)
    cpu_kernels.sigmoid_sample(logits, np.zeros((len(logits), 1, logits.shape[2]), logits.dtype), *noise, out)
    return out


def _log_sum(logs: Array) -> Array:
    top = logs.max(axis=2, keepdims=True)
    result: Array = top[:, :, 0] + np.log(np.exp(np.maximum(logs - top, -80)).sum(axis=2))
    return result
