"""Clipping on the CPU. Squares are added up pairwise in NumPy's own order, so the norm has NumPy's bits."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from runner.backends.compiling import jit
from runner.settings import Array

LANES, LONGEST_RUN = 8, 128


def clipper(gradients: Sequence[Array], limit: Array) -> Callable[[Array], None]:
    rows = [gradient.reshape(len(gradient), -1, copy=False) for gradient in gradients]
    bounds = [_bounds(each.shape[1]) for each in rows]
    sums = np.empty(max(map(len, bounds)), limit.dtype)

    def clip(norm: Array) -> None:
        norm.fill(0)
        for each, own_bounds in zip(rows, bounds, strict=True):
            _add_squares(each, own_bounds, sums, norm)
        np.sqrt(norm, out=norm)
        for each in rows:
            _shorten(each, limit, norm)

    return clip


@functools.cache
def _bounds(size: int) -> Array:
    """Where a row is cut when it is halved until each run is short. Empty runs make their number a power of two."""
    lengths = np.array([size])
    while lengths.max() > LONGEST_RUN:
        halves = np.where(lengths > LONGEST_RUN, lengths // 2 // LANES * LANES, 0)
        lengths = np.column_stack([halves, lengths - halves]).ravel()
    return np.concatenate([[0], lengths.cumsum()])


@intrinsic
def _sum_of_vectors(typing_context: Any, array: Any, first: Any, count: Any) -> Any:
    """The sum of squares of `count` vectors from the flat index `first`. Numba would not vectorise a sum in order."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = ir.VectorType(context.get_value_type(array.dtype), LANES)
        data = context.make_array(array)(context, builder, values[0]).data
        vectors = builder.bitcast(builder.gep(data, [values[1]]), vector.as_pointer())
        total = cgutils.alloca_once_value(builder, vector(None))
        with cgutils.for_range(builder, values[2]) as loop:
            x = builder.load(builder.gep(vectors, [loop.index]), align=4)
            builder.store(builder.fadd(builder.load(total), builder.fmul(x, x)), total)
        lanes = [builder.extract_element(builder.load(total), cgutils.int32_t(lane)) for lane in range(LANES)]
        while len(lanes) > 1:
            lanes = list(map(builder.fadd, lanes[::2], lanes[1::2]))
        return lanes[0]

    return array.dtype(array, types.intp, types.intp), generate


@functools.partial(jit, fma=False)
def _add_squares(rows: Array, bounds: Array, sums: Array, totals: Array) -> None:
    for k in range(rows.shape[0]):
        runs = bounds.shape[0] - 1
        for run in range(runs):
            first, end = bounds[run], bounds[run + 1]
            vectors = (end - first) // LANES
            total = _sum_of_vectors(rows, k * rows.shape[1] + first, vectors)
            for i in range(first + vectors * LANES, end):
                total += rows[k, i] * rows[k, i]
            sums[run] = total
        while runs > 1:
            runs //= 2
            for run in range(runs):
                sums[run] = sums[2 * run] + sums[2 * run + 1]
        totals[k] += sums[0]


@jit
def _shorten(rows: Array, limit: Array, norm: Array) -> None:
    for k in range(rows.shape[0]):
        if norm[k] > limit[k, 0, 0]:
            scale = limit[k, 0, 0] / norm[k]
            for i in range(rows.shape[1]):
                rows[k, i] *= scale
