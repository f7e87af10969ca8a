"""What every optimizer shares, and how a cohort's optimizers become one."""

import collections
import copy
import dataclasses
from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, Self

from runner.backends.base import Backend
from runner.settings import Array, BelowOne, NonNegative, Positive, Settings


@dataclass
class Parameter:
    """One weight matrix or bias of K trials. All arrays have the shape (K, rows, columns); a bias has one row.

    `state` is the optimizer's memory, and is checkpointed. A name not used before holds zeros like `value`.
    """

    value: Array
    gradient: Array
    state: dict[str, Array]
    is_bias: bool

    @classmethod
    def of(cls, value: Array, backend: Backend, *, is_bias: bool) -> Self:
        state = collections.defaultdict[str, Array](lambda: backend.zeros(*value.shape))
        return cls(value, backend.zeros(*value.shape), state, is_bias)

    def per_trial(self, name: str, backend: Backend) -> Array:
        """State of one number for each trial, with the shape (K, 1, 1), at first 0."""
        if name not in self.state:
            self.state[name] = backend.zeros(len(self.value), 1, 1)
        return self.state[name]


class Step(NamedTuple):
    """One update. `lr` and `momentum` are this step's scheduled values, with the shape (K, 1, 1)."""

    number: int  # counts from 0
    lr: Array
    momentum: Array
    backend: Backend

    def warmed_up(self, beta: Array | float) -> Array | float:
        """1 − β^t, for t from 1: the weight that a running mean with the decay β has gathered so far."""
        return 1 - beta ** (self.number + 1)


@dataclass(frozen=True, kw_only=True)
class Optimizer(Settings, ABC):
    """A rule that moves weights against their gradients. A subclass writes `update`.

    `lr` and `momentum` are top values for the schedules, so a rule reads the `Step`'s instead. Before
    the rule runs, a trial's gradients are scaled down together to a norm of at most `clip_norm`.
    """

    lr: Positive
    momentum: BelowOne = 0.0
    weight_decay: NonNegative = 0.0
    clip_norm: Positive | None = None

    copies: ClassVar[tuple[str, ...]] = ()  # the names in `p.state` that hold other versions of the weights
    state_size: ClassVar[int] = 3  # at most how many arrays like `p.value` the state holds, for the estimate of memory
    # Lets a fused update round a · b + c once, and take state below 1e-30 for 0. Otherwise it has NumPy's bits.
    fast_math: ClassVar[bool] = False

    @abstractmethod
    def update(self, p: Parameter, step: Step) -> None:
        """Change `p.value` and `p.state` in place. Here each float setting of `self` is a (K, 1, 1) array."""

    def evaluated(self, p: Parameter) -> Array:
        """The weights to evaluate and save, where those are not the ones being trained."""
        return p.value

    @property
    def stack_key(self) -> Hashable:
        """Equal for optimizers that can share a cohort: those that differ in float settings alone."""
        return type(self), *(float if isinstance(value, float) else value for value in dataclasses.astuple(self))

    @classmethod
    def stack(cls, optimizers: Sequence[Self], backend: Backend) -> Self:
        """One optimizer whose float settings are arrays with a value for each of `optimizers`."""
        stacked = copy.copy(optimizers[0])
        for name, value in vars(optimizers[0]).items():
            if isinstance(value, float):
                object.__setattr__(stacked, name, backend.array([[[vars(one)[name]]] for one in optimizers]))
        return stacked
