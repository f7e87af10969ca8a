"""Gradient descent with momentum, in its two conventions."""

from dataclasses import dataclass
from typing import ClassVar

from runner.backends.base import PerTrial
from runner.optimizers.base import Optimizer, Parameter, Step
from runner.settings import Fraction, NonNegative, SettingError


@dataclass(frozen=True, kw_only=True)
class SGD(Optimizer):
    """MindSpore's SGD kernel, which equals PyTorch's SGD: the rate stays outside the velocity.

    g = gradient + weight_decay · w, for biases too.
    With momentum m > 0: v = m · v + (1 − dampening) · g, or v = g on the first such step;
    w −= lr · v, or lr · (g + m · v) with nesterov. With m = 0: w −= lr · g, and v is kept as it is.
    """

    dampening: Fraction = 0.0
    nesterov: bool = False

    state_size: ClassVar[int] = 1

    def check(self) -> None:
        if self.nesterov and self.dampening:
            raise SettingError("dampening", self.dampening, "0 with nesterov")
        if self.nesterov and not self.momentum:
            raise SettingError("momentum", self.momentum, "above 0 with nesterov")

    def update(self, p: Parameter, step: Step) -> None:
        step.backend.sgd(
            p.value, p.gradient, p.state["velocity"], p.per_trial("since", step.backend), step.lr, step.momentum,
            self.dampening, self.weight_decay, self.nesterov, step.number,
        )  # fmt: skip


@dataclass(frozen=True, kw_only=True)
class HeavyBall(Optimizer):
    """The Aparapi CD trainer's rule: the rate is inside the velocity, so a change of rate takes hold gradually.

    v = momentum · v − lr · (gradient + l1 · sign(w) + weight_decay · w); w += v. Biases are not decayed.
    """

    l1: NonNegative = 0.0

    state_size: ClassVar[int] = 1

    def update(self, p: Parameter, step: Step) -> None:
        l1: PerTrial = self.l1
        l2: PerTrial = self.weight_decay
        if p.is_bias:
            l1 = l2 = p.per_trial("no_penalty", step.backend)
        step.backend.heavy_ball(p.value, p.gradient, p.state["velocity"], step.lr, step.momentum, l1, l2)
