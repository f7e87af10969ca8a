"""The fused Numba kernels of the NumPy backend. `Backend` says what each computes.

Inner loops run over contiguous memory without branches or calls, so that LLVM vectorises them, and
constants take the arrays' own type, since one float64 would halve the width of every vector.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, overload

from runner.backends.base import Activation
from runner.backends.noise import jit, noise_key, u64, uniform
from runner.settings import Array

RELU, TANH, SIGMOID = int(Activation.RELU), int(Activation.TANH), int(Activation.SIGMOID)
TINY = 1e-30  # smaller state is flushed to 0: a dead unit's would decay into denormals, which are slow
f32 = np.float32


def exp(x: Any) -> Any:
    """e^x. The compiled float32 version vectorises, which the C library's does not."""
    return math.exp(x)


def _exp32(x: Any) -> Any:
    x = f32(-60) if x < f32(-60) else x  # far enough from the denormals to be scaled afterwards
    x = f32(60) if x > f32(60) else x
    shifted = x * f32(1 / math.log(2)) + f32(1.5 * 2**23)  # the sum rounds, leaving n in its low bits
    n = shifted - f32(1.5 * 2**23)
    r = x - n * f32(0.693359375) - n * f32(math.log(2) - 0.693359375)
    tail = f32(1 / 24) + r * (f32(1 / 120) + r * (f32(1 / 720) + r * f32(1 / 5040)))
    series = f32(1) + r * (f32(1) + r * (f32(1 / 2) + r * (f32(1 / 6) + r * tail)))
    return series * np.int32((f32(shifted).view(np.int32) + 127) << 23).view(f32)


@overload(exp, jit_options={"fastmath": {"contract"}})
def _compiled_exp(x: Any) -> Callable[[Any], Any]:
    return _exp32 if x == types.float32 else exp


@jit
def _sigmoid(x: Any) -> Any:
    return f32(1) / (f32(1) + exp(-x))


@jit
def _flushed(x: Any) -> Any:
    return f32(0) if abs(x) < f32(TINY) else x


@intrinsic
def _prefetch(typing_context: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        read, into_l2, data = map(cgutils.int32_t, (0, 2, 1))
        builder.call(function, [builder.inttoptr(values[0], cgutils.voidptr_t), read, into_l2, data])

    return types.void(address), generate


@jit
def gather(
    inputs: Array, targets: Array, mean: Array, std: Array, fill: Array, target_mean: Array, target_std: Array,
    order: Array, start: int, x: Array, y: Array,
) -> None:  # fmt: skip
    trials, rows, columns = x.shape
    for k in range(trials):
        for r in range(rows):
            later = inputs[order[k, start + min(r + 2, rows - 1)]]
            for offset in range(0, later.nbytes, 64):  # the CPU cannot foresee a shuffle
                _prefetch(later.ctypes.data + u64(offset))
            row = order[k, start + r]
            for c in range(columns):
                value, filler = inputs[row, c], fill[k, c]
                scaled = (value - mean[k, c]) / std[k, c]
                x[k, r, c] = filler if np.isnan(value) else scaled
        for r in range(rows):
            y[k, r, 0] = f32((targets[order[k, start + r]] - target_mean[k]) / target_std[k])


@jit
def activate(z: Array, bias: Array, activation: int) -> None:
    trials, rows, columns = z.shape
    for k in range(trials):
        for r in range(rows):
            for c in range(columns):
                x = z[k, r, c] + bias[k, 0, c]
                z[k, r, c] = f32(0) if activation == RELU and x < 0 else x
        flat = z[k].ravel()
        if activation == SIGMOID:
            for i in range(flat.size):
                flat[i] = _sigmoid(flat[i])
        elif activation == TANH:
            for i in range(flat.size):
                flat[i] = f32(2) * _sigmoid(f32(2) * flat[i]) - f32(1)


@jit
def activation_gradient(delta: Array, output: Array, activation: int, bias_gradient: Array) -> None:
    trials, rows, columns = delta.shape
    for k in range(trials):
        d, a = delta[k].ravel(), output[k].ravel()
        if activation == RELU:
            for i in range(d.size):
                d[i] = d[i] * (f32(1) if a[i] > 0 else f32(0))
        elif activation == SIGMOID:
            for i in range(d.size):
                d[i] = _flushed(d[i] * a[i] * (f32(1) - a[i]))
        elif activation == TANH:
            for i in range(d.size):
                d[i] *= f32(1) - a[i] * a[i]
        bias_gradient[k] = 0
        for r in range(rows):
            for c in range(columns):
                bias_gradient[k, 0, c] += delta[k, r, c]


@jit
def dropout(x: Array, rate: float, seeds: Array, stream: int, step: int, out: Array) -> None:
    scale = x.dtype.type(1 / (1 - rate))
    for k in range(len(x)):
        key, source, target = noise_key(seeds[k], stream, step), x[k].ravel(), out[k].ravel()
        for i in range(source.size):
            target[i] = source[i] * (f32(0) if uniform(key, i) < f32(rate) else scale)


@jit
def sigmoid_sample(z: Array, bias: Array, seeds: Array, stream: int, step: int, out: Array) -> None:
    activate(z, bias, SIGMOID)
    for k in range(len(z)):
        key, chance, state = noise_key(seeds[k], stream, step), z[k].ravel(), out[k].ravel()
        for i in range(chance.size):
            state[i] = f32(1) if uniform(key, i) < chance[i] else f32(0)


@jit
def cross_entropy(logits: Array, labels: Array, loss: Array) -> None:
    trials, rows, classes = logits.shape
    share = logits.dtype.type(1 / rows)
    for k in range(trials):
        z, total, product = logits[k], 0.0, 1.0
        for r in range(rows):
            top = z[r, 0]
            for c in range(1, classes):
                top = z[r, c] if z[r, c] > top else top
            for c in range(classes):
                z[r, c] -= top
            total -= z[r, int(labels[k, r, 0])]
        flat = z.ravel()
        for i in range(flat.size):
            flat[i] = exp(flat[i])
        for r in range(rows):
            norm = z[r, 0]
            for c in range(1, classes):
                norm += z[r, c]
            scale = share / norm
            for c in range(classes):
                z[r, c] *= scale
            z[r, int(labels[k, r, 0])] -= share
            product *= norm  # one logarithm then serves many rows
            if product > 1e200:
                total, product = total + math.log(product), 1.0
        loss[k] = (total + math.log(product)) / rows


@jit
def squared_error(output: Array, target: Array, gradient: Array, loss: Array) -> None:
    trials, rows, columns = output.shape
    scale = output.dtype.type(2 / (rows * columns))
    sums = np.empty(columns, output.dtype)  # a sum for each column vectorises, where a single sum may not
    for k in range(trials):
        sums[:] = 0
        for r in range(rows):
            for c in range(columns):
                error = output[k, r, c] - target[k, r, c]
                sums[c] += error * error
                gradient[k, r, c] = error * scale
        loss[k] = sums.astype(np.float64).sum() / (rows * columns)


@jit
def sgd(
    w: Array, g: Array, velocity: Array, since: Array, lr: Array, momentum: Array,
    dampening: Array, weight_decay: Array, nesterov: bool, step: int,
) -> None:  # fmt: skip
    for k in range(len(w)):
        p, grad, v = w[k].ravel(), g[k].ravel(), velocity[k].ravel()
        rate, m, decay = lr[k, 0, 0], momentum[k, 0, 0], weight_decay[k, 0, 0]
        if m == 0:
            for i in range(p.size):
                p[i] = _flushed(p[i] - rate * (grad[i] + decay * p[i]))
            continue
        if since[k, 0, 0] == 0:
            since[k, 0, 0] = step + 1
        share = f32(1) if since[k, 0, 0] == step + 1 else f32(1) - dampening[k, 0, 0]
        for i in range(p.size):
            full = grad[i] + decay * p[i]
            moved = _flushed(m * v[i] + share * full)
            v[i] = moved
            p[i] = _flushed(p[i] - rate * (full + m * moved if nesterov else moved))


@jit
def heavy_ball(w: Array, g: Array, velocity: Array, lr: Array, momentum: Array, l1: Array, l2: Array) -> None:
    for k in range(len(w)):
        p, grad, v = w[k].ravel(), g[k].ravel(), velocity[k].ravel()
        rate, m, lasso, ridge = lr[k, 0, 0], momentum[k, 0, 0], l1[k, 0, 0], l2[k, 0, 0]
        for i in range(p.size):
            pull = lasso * np.sign(p[i])
            moved = _flushed(m * v[i] - rate * (grad[i] + pull + ridge * p[i]))
            v[i] = moved
            p[i] = _flushed(p[i] + moved)


@jit
def adam(
    w: Array, g: Array, mean: Array, square: Array, peak: Array, lr: Array, beta1: Array,
    beta2: Array, eps: Array, weight_decay: Array, decoupled: bool, amsgrad: bool, step: int,
) -> None:  # fmt: skip
    real = w.dtype.type
    for k in range(len(w)):
        p, grad = w[k].ravel(), g[k].ravel()
        m, v, top = mean[k].ravel(), square[k].ravel(), peak[k].ravel()
        b1, b2, epsilon = beta1[k, 0, 0], beta2[k, 0, 0], eps[k, 0, 0]
        rate = real(lr[k, 0, 0] / (1 - np.float64(b1) ** (step + 1)))
        unbias = real(1 / math.sqrt(1 - np.float64(b2) ** (step + 1)))
        coupled = f32(0) if decoupled else weight_decay[k, 0, 0]
        shrink = f32(1) - lr[k, 0, 0] * weight_decay[k, 0, 0] if decoupled else f32(1)
        for i in range(p.size):
            full = grad[i] + coupled * p[i]
            m[i] = _flushed(b1 * m[i] + (f32(1) - b1) * full)
            v[i] = _flushed(b2 * v[i] + (f32(1) - b2) * full * full)
        if amsgrad:
            np.maximum(top, v, top)
        spread = top if amsgrad else v
        for i in range(p.size):
            p[i] = _flushed(shrink * p[i] - rate * m[i] / (np.sqrt(spread[i]) * unbias + epsilon))
