"""The CUDA source that the CuPy backend compiles: the fixed kernels, and one for each rule."""

import functools
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from runner.backends.rules import Operands, Rule
from runner.settings import Array

COMMON = Path(__file__).with_name("gpu_common.cuh")
KERNELS = Path(__file__).with_name("gpu_kernels.cu")
THREADS = 256  # in a block
TILE = 4 * THREADS  # values for an elementwise block: with several to a thread, enough loads are in flight
LOSS_TILE = 4 * TILE  # more, since a loss that takes several blocks takes a second launch
BAND = 32  # columns for a block that sums rows: one warp reads them together
PARTS = 8  # parameters in one launch, whose arguments may take 4 KB

RULE = """
extern "C" __global__ void apply(Parts parts, Index step, const real* lr, const real* momentum, Index turn) {{
    int p = 0;
    while (blockIdx.x >= parts.of[p].end) p++;
    Tile tile(parts.of[p].size, blockIdx.x - (p ? parts.of[p - 1].end : 0));
    Index k = tile.trial, is_bias = parts.of[p].is_bias;
    {per_trial}
    tile.each([&](Index, Index at, {values}) {{
        {per_value}
    }}, {stacks});
}}
"""


class Source(NamedTuple):
    code: str  # what follows gpu_common.cuh
    arrays: int = 1  # of each parameter in `Parts`

    def options(self, dtype: str) -> tuple[str, ...]:
        real = {"float32": "float", "float64": "double"}[dtype]
        sizes = {"THREADS": THREADS, "TILE": TILE, "LOSS_TILE": LOSS_TILE, "BAND": BAND, "PARTS": PARTS}
        values = {"REAL": real, "ARRAYS": self.arrays, **sizes}
        return "-std=c++17", *(f"-D{name}={value}" for name, value in values.items())


def counters(rule: Rule) -> list[int]:
    """The places of the arguments that hold a number for each trial, and that the rule changes.

    One block would write such a number before another had read it. So each has two copies, which follow the rule's
    arguments in `Parts`. A launch reads the copy whose `turn` it is, and writes the other and the original.
    """
    return [place for place, each in enumerate(rule.arguments) if not each.is_stack and each.after != each.before]


@functools.cache
def of_rule(rule: Rule) -> Source:
    loads, stores, count = [], [], len(rule.arguments)
    for place, each in enumerate(rule.arguments):
        loads.append(f"real* {each.array} = parts.of[p].arrays[{place}];")
        if place in counters(rule):
            old, new = f"parts.of[p].arrays[{count} + turn][k]", f"parts.of[p].arrays[{count + 1} - turn][k]"
            loads.append(f"real {each.before} = {old};")
            stores.append(f"if (tile.first + threadIdx.x == 0) {each.array}[k] = {new} = {each.after};")
            count += 2
        elif not each.is_stack:
            loads.append(f"[[maybe_unused]] real {each.before} = {each.array}[k];")
    lines: dict[bool, list[str]] = {False: [], True: []}
    for line in rule.lines:
        lines[line.is_stack].append(f"[[maybe_unused]] real {line.name} = {line.expression};")
    stacks = [each for each in rule.arguments if each.is_stack]
    writes = [f"{each.array}[at] = {each.after};" for each in stacks if each.after != each.before]
    code = RULE.format(
        per_trial="\n    ".join(loads + lines[False] + stores),
        per_value="\n        ".join(lines[True] + writes),
        values=", ".join(f"real {each.before}" for each in stacks),
        stacks=", ".join(each.array for each in stacks),
    )
    return Source(code, count)


def blocks_for(items: int, width: int) -> int:
    return -(-items // width)


class Parts(NamedTuple):
    """Up to `PARTS` parameters, as the struct of that name."""

    struct: Array  # of one element, which CuPy passes by value
    tiles: int
    parameters: Sequence[Operands]  # kept alive, since the struct holds only addresses

    @classmethod
    def of(cls, parameters: Sequence[Any]) -> list["Parts"]:
        found = []
        for first in range(0, len(parameters), PARTS):
            some = parameters[first : first + PARTS]
            table, end = np.zeros((PARTS, 3 + len(some[0].arrays)), np.int64), 0
            for place, (is_bias, arrays) in enumerate(some):
                trials, rows, columns = arrays[0].shape
                end += trials * blocks_for(rows * columns, TILE)
                table[place] = rows * columns, is_bias, end, *(array.data.ptr for array in arrays)
            found.append(cls(table.ravel().view(f"V{table.nbytes}"), end, some))
        return found
