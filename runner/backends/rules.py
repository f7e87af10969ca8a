"""Elementwise array code, recorded as lines that are both Python and C++, for a backend to make one kernel of.

The code is run once, with a `Symbol` in the place of each array. What depends only on numbers that a whole trial
shares is worked out once for the trial, and the rest for each of its values.
"""

from collections.abc import Callable, Sequence
from numbers import Real
from typing import Any, NamedTuple, NoReturn, TypeAlias

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from runner.settings import Array

# Both backends define the functions that these call, `multiply_add`, `warmed_up` and `tiny`. True is 1, and false 0.
OPERATIONS: dict[object, str] = {
    np.add: "{} + {}",
    np.subtract: "{} - {}",
    np.multiply: "{} * {}",
    np.divide: "{} / {}",
    np.negative: "-{}",
    np.power: "pow({}, {})",
    np.square: "{0} * {0}",
    np.sqrt: "sqrt({})",
    np.absolute: "abs({})",
    np.sign: "sign({})",
    np.maximum: "maximum({}, {})",
    np.minimum: "-maximum(-{}, -{})",
    np.equal: "real({} == {})",
    np.less: "real({} < {})",
    np.greater: "real({} > {})",
    np.where: "where({} != 0, {}, {})",
}


class Argument(NamedTuple):
    array: str
    before: str  # the name that its value is read into
    after: str  # the name that is written back, if it is another
    is_stack: bool  # or else it has one number for each trial


class Line(NamedTuple):
    name: str
    expression: str
    is_stack: bool


class Rule(NamedTuple):
    """Lines may read the arguments, the first of which is a stack, and `step`, `lr[k]`, `momentum[k]` and `is_bias`."""

    arguments: tuple[Argument, ...]
    lines: tuple[Line, ...]
    fast_math: bool  # whether `multiply_add` may round only once, and `tiny` be more than 0


class Operands(NamedTuple):
    """What a rule gets of one parameter."""

    is_bias: bool
    arrays: Sequence[Array]  # in the order of `Rule.arguments`


Kernel: TypeAlias = Callable[[int, Array, Array], None]  # applies a rule at a step, with its rates and momenta


class Symbol(NDArrayOperatorsMixin):
    """Stands for an array. `name` is that of its present value, and each operation adds to `lines`."""

    def __init__(self, lines: list[Line], name: str, *, is_stack: bool = False) -> None:
        self.lines, self.name, self.is_stack = lines, name, is_stack
        self.factors: Sequence[str] = ()  # if it is a product

    def line(self, template: str, *operands: object) -> "Symbol":
        name, is_stack = f"t{len(self.lines)}", _has_stack(operands)
        self.lines.append(Line(name, template.format(*(_text(operand, is_stack) for operand in operands)), is_stack))
        return Symbol(self.lines, name, is_stack=is_stack)

    def __array_ufunc__(self, function: Any, method: str, *operands: object, **options: Any) -> "Symbol":
        (out,) = options.pop("out", [None])
        if function is np.power and isinstance(operands[1], Real) and operands[1] == 2:
            function, operands = np.square, operands[:1]
        if function not in OPERATIONS or method != "__call__" or options:
            raise TypeError(f"a fused update cannot use {function.__name__}; without @fused it can")
        result = self.line(_template(function, operands), *operands)
        if function is np.multiply:
            result.factors = [_text(operand, result.is_stack) for operand in operands]
        if isinstance(out, Symbol):
            out[...] = result
            return out
        return result

    def __array_function__(self, function: Any, _: object, operands: Sequence[object], options: Any) -> "Symbol":
        return self.__array_ufunc__(function, "__call__", *operands, **options)

    def __setitem__(self, index: object, value: object) -> None:
        result = self.line("where(abs({1}) < tiny, real(0), {1})" if self.is_stack else "real({1})", self, value)
        if index is not Ellipsis or result.is_stack != self.is_stack:
            raise TypeError("a fused update can assign only to a whole array, as in x[...] = y, and keeps its shape")
        self.name, self.factors = result.name, ()

    def __getattr__(self, name: str) -> NoReturn:
        raise AttributeError(f"a fused update cannot use an array's .{name}; without @fused it can")

    def __bool__(self) -> NoReturn:
        raise TypeError("a fused update cannot branch on an array, step.number or p.is_bias: use xp.where")


def _has_stack(operands: Sequence[object]) -> bool:
    return any(isinstance(operand, Symbol) and operand.is_stack for operand in operands)


def _template(function: object, operands: Sequence[object]) -> str:
    """A sum takes in its first product. Left to choose, a compiler would let the bits depend on its version."""
    if function is np.add or function is np.subtract:
        sign = "-" if function is np.subtract else ""
        for place, operand in enumerate(operands):
            if isinstance(operand, Symbol) and operand.factors and operand.is_stack == _has_stack(operands):
                a, b = operand.factors
                return f"multiply_add({sign}{a}, {b}, {{0}})" if place else f"multiply_add({a}, {b}, {sign}{{1}})"
    return OPERATIONS[function]


def _text(operand: object, in_stack: bool) -> str:
    """A trial's numbers may be doubles, one of which would halve the width of every vector in the loop."""
    if isinstance(operand, Symbol):
        return operand.name if operand.is_stack == in_stack else f"real({operand.name})"
    if isinstance(operand, Real) and np.isfinite(float(operand)):
        return f"real({float(operand)})"
    raise TypeError(f"a fused update takes its own arrays and finite numbers, and not {operand!r}")
