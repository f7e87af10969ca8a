"""Optimizers that scale each weight's step by the size of its past gradients, with PyTorch's values."""

from dataclasses import dataclass
from typing import ClassVar

from runner.optimizers.base import Optimizer, Parameter, Step
from runner.optimizers.fusing import fused
from runner.settings import BelowOne, NonNegative, Positive, SettingError


@dataclass(frozen=True, kw_only=True)
class Adam(Optimizer):
    """Kingma and Ba (2015), arXiv:1412.6980, with `momentum` as β1. For step t, from 1:

    g = gradient + weight_decay · w; m = β1 m + (1 − β1) g; v = β2 v + (1 − β2) g²;
    w −= lr · m / (1 − β1^t) / (√(v / (1 − β2^t)) + eps). With amsgrad, the largest v so far stands in for v.
    """

    momentum: BelowOne = 0.9
    beta2: BelowOne = 0.999
    eps: Positive = 1e-8
    amsgrad: bool = False

    decoupled: ClassVar[bool] = False
    fast_math: ClassVar[bool] = True

    @fused
    def update(self, p: Parameter, step: Step) -> None:
        xp, m, v = step.backend.xp, p.state["mean"], p.state["square"]
        g = p.gradient if self.decoupled else p.gradient + self.weight_decay * p.value
        m[...] = step.momentum * m + (1 - step.momentum) * g
        v[...] = (1 - self.beta2) * g * g + self.beta2 * v
        if self.amsgrad:
            v = xp.maximum(p.state["peak"], v, out=p.state["peak"])
        rate, unbias = step.lr / step.warmed_up(step.momentum), 1 / xp.sqrt(step.warmed_up(self.beta2))
        w = (1 - step.lr * self.weight_decay) * p.value if self.decoupled else p.value
        p.value[...] = w - rate * m / (xp.sqrt(v) * unbias + self.eps)


@dataclass(frozen=True, kw_only=True)
class AdamW(Adam):
    """Adam with decoupled decay (Loshchilov and Hutter 2019): w *= 1 − lr · weight_decay, and g = gradient."""

    weight_decay: NonNegative = 0.01

    decoupled: ClassVar[bool] = True


@dataclass(frozen=True, kw_only=True)
class RMSprop(Optimizer):
    """g = gradient + weight_decay · w; v = α v + (1 − α) g²; b = momentum · b + g / (√v + eps); w −= lr · b.

    With `centered`, the square of g's running mean is taken from v under the root.
    """

    alpha: BelowOne = 0.99
    eps: Positive = 1e-8
    centered: bool = False

    @fused
    def update(self, p: Parameter, step: Step) -> None:
        xp, g = step.backend.xp, p.gradient + self.weight_decay * p.value
        p.state["square"] += (1 - self.alpha) * (g * g - p.state["square"])
        variance = p.state["square"]
        if self.centered:
            p.state["mean"] += (1 - self.alpha) * (g - p.state["mean"])
            variance = xp.maximum(variance - p.state["mean"] ** 2, 0)  # rounding can take it below 0
        p.state["velocity"] *= step.momentum
        p.state["velocity"] += g / (xp.sqrt(variance) + self.eps)
        p.value -= step.lr * p.state["velocity"]


@dataclass(frozen=True, kw_only=True)
class Adagrad(Optimizer):
    """Duchi, Hazan and Singer (2011). For step t, from 0, with s starting at initial_accumulator_value:

    g = gradient + weight_decay · w; s += g²; w −= lr / (1 + t · lr_decay) · g / (√s + eps).
    """

    lr_decay: NonNegative = 0.0
    initial_accumulator_value: NonNegative = 0.0
    eps: Positive = 1e-10

    def check(self) -> None:
        if self.momentum:
            raise SettingError("momentum", self.momentum, "0, since Adagrad has none")

    @fused
    def update(self, p: Parameter, step: Step) -> None:
        g = p.gradient + self.weight_decay * p.value
        p.state["sum"] += g * g
        root = step.backend.xp.sqrt(p.state["sum"] + self.initial_accumulator_value)
        p.value -= step.lr / (1 + step.number * self.lr_decay) * g / (root + self.eps)
