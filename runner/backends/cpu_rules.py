"""A rule as a Numba kernel."""

import functools
import hashlib
from collections.abc import Sequence
from typing import Any

import numpy as np
from numba.extending import intrinsic

from runner.backends.compiling import jit
from runner.backends.cpu_kernels import TINY
from runner.backends.rules import Kernel, Operands, Rule
from runner.settings import Array

DENORMAL = float(np.finfo(np.float32).tiny)


@intrinsic
def _where(typing_context: Any, condition: Any, yes: Any, no: Any) -> Any:
    real = typing_context.unify_types(yes, no)
    return real(condition, real, real), lambda context, builder, signature, values: builder.select(*values)


@functools.cache
def _multiply_add(*flags: str) -> Any:
    """a · b + c. With the flag "contract" it is rounded once, where the CPU can."""

    def multiply_add(typing_context: Any, a: Any, b: Any, c: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return builder.fadd(builder.fmul(*values[:2], flags=flags), values[2], flags=flags)

        real = typing_context.unify_types(a, b, c)
        return real(real, real, real), generate

    return intrinsic(multiply_add)


@jit
def _warmed_up(beta: Any, step: int) -> Any:
    return 1 - np.float64(beta) ** (step + 1)


FUNCTIONS = {
    "maximum": np.maximum,
    "sign": np.sign,
    "sqrt": np.sqrt,
    "warmed_up": _warmed_up,
    "where": _where,
}


def bind(rule: Rule, parameters: Sequence[Operands]) -> Kernel:
    function = _compiled(rule)
    calls = [
        (is_bias, *(array.reshape(len(array), -1, copy=False) for array in arrays)) for is_bias, arrays in parameters
    ]

    def run(step: int, lr: Array, momentum: Array) -> None:
        lr, momentum = lr.ravel(), momentum.ravel()
        for arguments in calls:
            function(step, lr, momentum, *arguments)

    return run


@functools.cache
def _compiled(rule: Rule) -> Any:
    """Numba caches a function by its file and its name, so it is given this file, and is named after its text."""
    arrays = [argument.array for argument in rule.arguments]
    lines = [
        f"(step, lr, momentum, is_bias, {', '.join(arrays)}):",
        f"real = {arrays[0]}.dtype.type",
        f"tiny = real({TINY if rule.fast_math else 0})",
        f"for k in range({arrays[0]}.shape[0]):",
        *(f"    {statement}" for statement in _statements(rule, is_stack=False)),
        f"    for i in range({arrays[0]}.shape[1]):",
        *(f"        {statement}" for statement in _statements(rule, is_stack=True)),
    ]
    definition = "\n    ".join(lines)
    name = f"rule_{hashlib.sha256(definition.encode()).hexdigest()[:16]}"
    scope: dict[str, Any] = {"__name__": __name__, **FUNCTIONS}
    scope["multiply_add"] = _multiply_add("contract") if rule.fast_math else _multiply_add()
    exec(compile(f"def {name}{definition}", __file__, "exec"), scope)
    return jit(scope[name], fma=False)


def _statements(rule: Rule, *, is_stack: bool) -> list[str]:
    arguments = [argument for argument in rule.arguments if argument.is_stack == is_stack]
    index = "[k, i]" if is_stack else "[k, 0]"
    # Denormals are slow. Where no line flushes them, a store does, and so holds up nothing that follows.
    stored = f"where(abs({{0}}) < real({DENORMAL}), real(0), {{0}})" if is_stack and not rule.fast_math else "{}"
    return [
        *(f"{each.before} = {each.array}{index}" for each in arguments),
        *(f"{line.name} = {line.expression}" for line in rule.lines if line.is_stack == is_stack),
        *(f"{each.array}{index} = {stored.format(each.after)}" for each in arguments if each.after != each.before),
    ]
