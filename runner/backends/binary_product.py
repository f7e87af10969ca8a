"""A matrix product for a left operand of zeros and ones, such as an RBM's units, by the method of the Four Russians.

Four bits select one of 16 sums of four rows of the right operand. With those sums tabulated, one addition
does the work of four multiplications. The tables are built a few at a time, so that they stay in the L1 cache.
"""

import functools
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from runner.backends.compiling import jit
from runner.backends.noise import u32, u64
from runner.settings import Array

TABLES = 8  # at a time, each of 16 sums
SPAN = 4 * TABLES  # the rows of the right operand that they cover
TOTALS = 16 * TABLES  # in the working array, where the running totals follow the tables
LENGTH = 2 + TABLES  # of the recipe that adds them to a total
PANEL = 64  # columns at a time

# Each sum of two rows or more, as (its place, the sum without its first row, that row).
_RECIPES = np.array([(i, i & (i - 1), i - i % 16 + (i & -i)) for i in range(TOTALS) if (i % 16).bit_count() > 1], u32)


@intrinsic(prefer_literal=True)
def _sum_rows(typing_context: Any, work: Any, recipes: Any, number: Any, length: Any) -> Any:
    """work[first] = Σ work[rest], where first, *rest is the recipe of that `number` and `length`.

    It is written in LLVM's own vectors, since a loop in Numba would keep the sum in memory and not in registers.
    """

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        rows, places = (context.make_array(signature.args[i])(context, builder, values[i]).data for i in (0, 1))
        rows = builder.bitcast(rows, ir.VectorType(context.get_value_type(work.dtype), PANEL).as_pointer())
        recipe = builder.gep(places, [builder.mul(values[2], values[3])])
        first, *rest = (
            builder.gep(rows, [builder.zext(builder.load(builder.gep(recipe, [cgutils.intp_t(i)])), cgutils.intp_t)])
            for i in range(length.literal_value)
        )
        builder.store(functools.reduce(builder.fadd, [builder.load(row, align=4) for row in rest]), first, align=4)

    return types.void(work, recipes, types.intp, length), generate


@jit
def binary_matmul(bits: Array, b: Array, out: Array) -> None:
    trials, rows, columns = out.shape
    inner = b.shape[1]
    passes = -(-inner // SPAN)
    recipes = np.empty((passes, rows, LENGTH), u32)
    work = np.zeros((TOTALS + rows, PANEL), out.dtype)
    for k in range(trials):
        _pick(bits[k], recipes)
        for first in range(0, columns, PANEL):
            width = min(PANEL, columns - first)
            work[TOTALS:] = 0
            for p in range(passes):
                for i in range(min(SPAN, inner - p * SPAN)):
                    for c in range(width):  # unsigned indices spare the checks for negative ones
                        work[u64(i // 4 * 16 + (1 << i % 4)), c] = b[k, u64(p * SPAN + i), u64(first + c)]
                for number in range(len(_RECIPES)):
                    _sum_rows(work, _RECIPES, number, 3)
                for r in range(rows):
                    _sum_rows(work, recipes, p * rows + r, LENGTH)
            for r in range(rows):
                for c in range(width):
                    out[k, r, u64(first + c)] = work[u64(TOTALS + r), c]


@jit
def _pick(bits: Array, recipes: Array) -> None:
    """For each pass and row, the recipe that adds one sum from each table to the row's total."""
    padded = np.zeros(len(recipes) * SPAN, np.uint8)
    fours = padded.view(u32)
    for r in range(len(bits)):
        for i in range(bits.shape[1]):
            padded[i] = bits[r, i] != 0
        for p in range(len(recipes)):
            recipes[p, r, 0] = recipes[p, r, 1] = TOTALS + r
            for t in range(TABLES):  # the product gathers four little-endian bytes' bits in its top byte
                recipes[p, r, u64(2 + t)] = 16 * t + (u32(fours[u64(p * TABLES + t)] * u32(0x01020408)) >> u32(24))
