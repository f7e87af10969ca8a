"""Defazio et al. (2024), The Road Less Scheduled, arXiv:2405.15682."""

from dataclasses import dataclass
from typing import ClassVar

from runner.optimizers.base import Optimizer, Parameter, Step
from runner.optimizers.fusing import fused
from runner.settings import Array, BelowOne, Positive


@dataclass(frozen=True, kw_only=True)
class ScheduleFreeSGD(Optimizer):
    """Averaging in place of decay. Gradients are taken at y, and x is evaluated and saved.

    z −= lr · (gradient + weight_decay · y); x += c · (z − x), where c = lr² / Σ lr² over the steps so far;
    y = (1 − momentum) · z + momentum · x. All three start at the initial weights.
    """

    momentum: BelowOne = 0.9

    copies: ClassVar[tuple[str, ...]] = ("z", "x")

    @fused
    def update(self, p: Parameter, step: Step) -> None:
        where, z, x = step.backend.xp.where, p.state["z"], p.state["x"]
        total = p.per_trial("squared_rates", step.backend)
        for copy in z, x:
            copy[...] = where(step.number == 0, p.value, copy)
        z -= step.lr * (self.direction(p, step) + self.weight_decay * p.value)
        total += step.lr**2
        x += step.lr**2 / where(total == 0, 1, total) * (z - x)
        p.value[...] = z + step.momentum * (x - z)

    def direction(self, p: Parameter, step: Step) -> Array:
        return p.gradient

    def evaluated(self, p: Parameter) -> Array:
        return p.state.get("x", p.value)


@dataclass(frozen=True, kw_only=True)
class ScheduleFreeAdamW(ScheduleFreeSGD):
    """`ScheduleFreeSGD` on gradient / (√(v / (1 − β2^t)) + eps), with v = β2 v + (1 − β2) gradient², t from 1."""

    beta2: BelowOne = 0.999
    eps: Positive = 1e-8

    def direction(self, p: Parameter, step: Step) -> Array:
        p.state["square"] += (1 - self.beta2) * (p.gradient**2 - p.state["square"])
        root: Array = step.backend.xp.sqrt(p.state["square"] / (1 - self.beta2 ** (step.number + 1)))
        return p.gradient / (root + self.eps)
