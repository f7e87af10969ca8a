"""`@fused` makes one kernel of an optimizer's `update`, by running it once on symbols."""

import copy
from collections.abc import Callable, Hashable, Sequence
from types import MethodType, SimpleNamespace
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from runner.backends.base import Backend
from runner.backends.rules import Argument, Line, Operands, Rule, Symbol
from runner.optimizers.base import Optimizer, Parameter, Step
from runner.settings import Array

Update: TypeAlias = Callable[[Any, Any, Any], None]


class Source(NamedTuple):
    """Where an argument of a rule comes from."""

    holder: str  # "parameter", "state", "per_trial" or "optimizer"
    name: str

    def array(self, optimizer: Optimizer, p: Parameter, backend: Backend) -> Array:
        if self.holder == "per_trial":
            return p.per_trial(self.name, backend)
        arrays: dict[str, Array] = {"parameter": vars(p), "state": p.state, "optimizer": vars(optimizer)}[self.holder]
        return arrays[self.name]


_RULES: dict[Hashable, tuple[Rule, list[Source]]] = {}


class fused:
    """Marks an `update` that is elementwise. It then passes over memory once, and one launch serves all parameters."""

    def __init__(self, update: Update) -> None:
        self.update = update

    def __get__(self, optimizer: Optimizer | None, owner: type | None = None) -> Callable[..., None]:
        return self if optimizer is None else MethodType(self, optimizer)

    def __call__(self, optimizer: Optimizer, p: Parameter, step: Step) -> None:
        if isinstance(p.value, Symbol):  # a subclass's fused update has called this one
            self.update(optimizer, p, step)
            return
        shape = (len(p.value), 1, 1)  # a subclass may have given one rate or momentum for all trials
        lr, momentum = (x if np.shape(x) == shape else step.backend.zeros(*shape) + x for x in (step.lr, step.momentum))
        self.bind(optimizer, [p], step.backend)(step._replace(lr=lr, momentum=momentum))

    def bind(self, optimizer: Optimizer, parameters: Sequence[Parameter], backend: Backend) -> Callable[[Step], None]:
        array_type = backend.xp.ndarray
        fixed = {name: value for name, value in vars(optimizer).items() if not isinstance(value, array_type)}
        key = self, type(optimizer), repr(fixed)
        if key not in _RULES:
            _RULES[key] = _recorded(self.update, optimizer, [name for name in vars(optimizer) if name not in fixed])
        rule, sources = _RULES[key]
        operands = [Operands(p.is_bias, [each.array(optimizer, p, backend) for each in sources]) for p in parameters]
        kernel = backend.bind(rule, operands)
        return lambda step: kernel(step.number, step.lr, step.momentum)


def updater(optimizer: Optimizer, parameters: Sequence[Parameter], backend: Backend) -> Callable[[Step], None]:
    """A function that updates all the parameters. While it is in use, nothing else may replace their arrays."""
    if isinstance(update := type(optimizer).update, fused):
        return update.bind(optimizer, parameters, backend)

    def update_each(step: Step) -> None:
        for p in parameters:
            optimizer.update(p, step)

    return update_each


class _SymbolicStep(Step):
    def warmed_up(self, beta: Any) -> Any:
        return self.lr.line("warmed_up({}, step)", beta)  # type: ignore[attr-defined]


def _recorded(update: Update, optimizer: Optimizer, settings: Sequence[str]) -> tuple[Rule, list[Source]]:
    lines: list[Line] = []
    symbols: dict[Source, Symbol] = {}

    def symbol(holder: str, name: str) -> Symbol:
        new = Symbol(lines, f"x{len(symbols)}", is_stack=holder in ("parameter", "state"))
        return symbols.setdefault(Source(holder, name), new)

    class State(dict[str, Symbol]):
        def __missing__(self, name: str) -> Symbol:
            return symbol("state", name)

    value, gradient = symbol("parameter", "value"), symbol("parameter", "gradient")
    p = SimpleNamespace(value=value, gradient=gradient, state=State(), is_bias=value.line("real(is_bias)"))
    p.per_trial = lambda name, backend: symbol("per_trial", name)
    step = _SymbolicStep._make([*map(value.line, ["real(step)", "lr[k]", "momentum[k]"]), SimpleNamespace(xp=np)])
    stand_in = copy.copy(optimizer)
    vars(stand_in).update({name: symbol("optimizer", name) for name in settings})
    update(stand_in, p, step)

    if p.value is not value or any(each is not symbol("state", name) for name, each in p.state.items()):
        raise TypeError("a fused update changes p.value and p.state[name] in place, as in x += y or x[...] = y")
    arguments = [Argument(f"a{i}", f"x{i}", each.name, each.is_stack) for i, each in enumerate(symbols.values())]
    return Rule(tuple(arguments), tuple(lines), optimizer.fast_math), list(symbols)
