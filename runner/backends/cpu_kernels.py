"""The fused Numba kernels of the NumPy backend. `Backend` says what each computes.

Inner loops run over contiguous memory without branches or calls, so that LLVM vectorises them, and
constants take the arrays' own type, since one float64 would halve the width of every vector. A kernel
makes no views inside its loops, since Numba counts the references of each.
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
from runner.backends.compiling import jit
from runner.backends.noise import noise_key, u64, uniform
from runner.settings import Array

RELU, TANH, SIGMOID = int(Activation.RELU), int(Activation.TANH), int(Activation.SIGMOID)
TINY = 1e-30  # smaller state is flushed to 0: a dead unit's would decay into denormals, which are slow
PREFETCH_BYTES = 3072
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
def _prefetch_bytes(address: int, count: int) -> None:
    for offset in range(0, count, 64):
        _prefetch(u64(address) + u64(offset))


@jit
def _flat(stack: Array) -> Array:
    """A view with one row for each trial."""
    return stack.reshape(len(stack), stack.shape[1] * stack.shape[2])


@jit
def gather(
    inputs: Array, targets: Array, mean: Array, std: Array, fill: Array, target_mean: Array, target_std: Array,
    order: Array, start: int, x: Array, y: Array,
) -> None:  # fmt: skip
    trials, rows, columns = x.shape
    address, row_bytes = np.int64(inputs.ctypes.data), inputs.strides[0]
    ahead = min(PREFETCH_BYTES // row_bytes + 1, rows)  # rows to ask for early: the CPU cannot foresee a shuffle
    for k in range(trials):
        for r in range(ahead):
            _prefetch_bytes(address + order[k, start + r] * row_bytes, row_bytes)
        for r in range(rows):
            y[k, r, 0] = f32((targets[order[k, start + r]] - target_mean[k]) / target_std[k])
        for r in range(rows):
            if r + ahead < rows:
                _prefetch_bytes(address + order[k, start + r + ahead] * row_bytes, row_bytes)
            row = order[k, start + r]
            for c in range(columns):
                value, filler = inputs[row, c], fill[k, c]
                scaled = (value - mean[k, c]) / std[k, c]
                x[k, r, c] = filler if np.isnan(value) else scaled


@jit
def activate(z: Array, bias: Array, activation: int) -> None:
    trials, rows, columns = z.shape
    flat = _flat(z)
    for k in range(trials):
        for r in range(rows):
            for c in range(columns):
                x = z[k, r, c] + bias[k, 0, c]
                z[k, r, c] = f32(0) if activation == RELU and x < 0 else x
        if activation == SIGMOID:
            for i in range(rows * columns):
                flat[k, i] = _sigmoid(flat[k, i])
        elif activation == TANH:
            for i in range(rows * columns):
                flat[k, i] = f32(2) * _sigmoid(f32(2) * flat[k, i]) - f32(1)


@jit
def activation_gradient(delta: Array, output: Array, activation: int, bias_gradient: Array) -> None:
    trials, rows, columns = delta.shape
    d, a = _flat(delta), _flat(output)
    for k in range(trials):
        if activation == RELU:
            for i in range(rows * columns):
                d[k, i] = d[k, i] * (f32(1) if a[k, i] > 0 else f32(0))
        elif activation == SIGMOID:
            for i in range(rows * columns):
                d[k, i] = _flushed(d[k, i] * a[k, i] * (f32(1) - a[k, i]))
        elif activation == TANH:
            for i in range(rows * columns):
                d[k, i] *= f32(1) - a[k, i] * a[k, i]
        for c in range(columns):
            bias_gradient[k, 0, c] = 0
        for r in range(rows):
            for c in range(columns):
                bias_gradient[k, 0, c] += delta[k, r, c]


@jit
def dropout(x: Array, rate: float, seeds: Array, stream: int, step: int, out: Array) -> None:
    scale = x.dtype.type(1 / (1 - rate))
    source, target = _flat(x), _flat(out)
    for k in range(len(x)):
        key = noise_key(seeds[k], stream, step)
        for i in range(source.shape[1]):
            target[k, i] = source[k, i] * (f32(0) if uniform(key, i) < f32(rate) else scale)


@jit
def sigmoid_sample(z: Array, bias: Array, seeds: Array, stream: int, step: int, out: Array) -> None:
    activate(z, bias, SIGMOID)
    chance, state = _flat(z), _flat(out)
    for k in range(len(z)):
        key = noise_key(seeds[k], stream, step)
        for i in range(chance.shape[1]):
            state[k, i] = f32(1) if uniform(key, i) < chance[k, i] else f32(0)


@jit
def cross_entropy(logits: Array, labels: Array, loss: Array) -> None:
    trials, rows, classes = logits.shape
    z, flat = logits, _flat(logits)
    share = logits.dtype.type(1 / rows)
    for k in range(trials):
        total, product = 0.0, 1.0
        for r in range(rows):
            top = z[k, r, 0]
            for c in range(1, classes):
                top = z[k, r, c] if z[k, r, c] > top else top
            for c in range(classes):
                z[k, r, c] -= top
            total -= z[k, r, int(labels[k, r, 0])]
        for i in range(rows * classes):
            flat[k, i] = exp(flat[k, i])
        for r in range(rows):
            norm = z[k, r, 0]
            for c in range(1, classes):
                norm += z[k, r, c]
            scale = share / norm
            for c in range(classes):
                z[k, r, c] *= scale
            z[k, r, int(labels[k, r, 0])] -= share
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
