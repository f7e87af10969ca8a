"""Gradient descent with momentum, in its two conventions."""

from dataclasses import dataclass
from typing import ClassVar

from runner.optimizers.base import Optimizer, Parameter, Step
from runner.optimizers.fusing import fused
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
    fast_math: ClassVar[bool] = True

    def check(self) -> None:
        if self.nesterov and self.dampening:
            raise SettingError("dampening", self.dampening, "0 with nesterov")
        if self.nesterov and not self.momentum:
            raise SettingError("momentum", self.momentum, "above 0 with nesterov")

    @fused
    def update(self, p: Parameter, step: Step) -> None:
        where, m, v = step.backend.xp.where, step.momentum, p.state["velocity"]
        since = p.per_trial("since", step.backend)  # 0 until a step has momentum, and then that step's number + 1
        g = p.gradient + self.weight_decay * p.value
        v[...] = where(m == 0, v, m * v + where(since == 0, 1, 1 - self.dampening) * g)
        p.value -= step.lr * where(m == 0, g, g + m * v if self.nesterov else v)
        since += (since == 0) * (m > 0) * (step.number + 1)


@dataclass(frozen=True, kw_only=True)
class HeavyBall(Optimizer):
    """The Aparapi CD trainer's rule: the rate is inside the velocity, so a change of rate takes hold gradually.

    v = momentum · v − lr · (gradient + l1 · sign(w) + weight_decay · w); w += v. Biases are not decayed.
    """

    l1: NonNegative = 0.0

    state_size: ClassVar[int] = 1
    fast_math: ClassVar[bool] = True

    @fused
    def update(self, p: Parameter, step: Step) -> None:
        xp, v = step.backend.xp, p.state["velocity"]
        l1, l2 = (1 - p.is_bias) * self.l1, (1 - p.is_bias) * self.weight_decay
        v[...] = step.momentum * v - step.lr * (p.gradient + l1 * xp.sign(p.value) + l2 * p.value)
        p.value += v
