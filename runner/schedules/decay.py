"""Schedules that start at the peak."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from runner.schedules.base import Schedule
from runner.settings import Array, Count, Fraction, NonNegative, Positive, imported_function


@dataclass(frozen=True, kw_only=True)
class Constant(Schedule):
    """rate(t) = max_lr."""

    def shape(self, t: Array, length: int) -> Array:
        return np.full(t.shape, self.max_lr)


@dataclass(frozen=True, kw_only=True)
class Decay(Schedule):
    """Hold the peak, then fall to `min_lr` and stay there: linear, cosine, polynomial and wsd.

    rate = min_lr + (max_lr − min_lr) · f(p)^power, where p runs from 0 to 1 over `decay_length`,
    starting after the share `stable_fraction` of the run, and f is 1 − p or (1 + cos πp) / 2.
    PyTorch's CosineAnnealingLR climbs again after its T_max; this does not.

    >>> from runner.schedules import Horizon
    >>> Decay(max_lr=4, stable_fraction=0.5)(np.arange(8), Horizon(8, 1))
    array([4., 4., 4., 4., 4., 3., 2., 1.])
    """

    curve: Literal["linear", "cosine"] = "linear"
    power: Positive = 1.0
    min_lr: NonNegative = 0.0
    stable_fraction: Fraction = 0.0
    decay_length: Count | None = None

    def check(self) -> None:
        self.require_below_peak("min_lr")

    def shape(self, t: Array, length: int) -> Array:
        stable = round(self.stable_fraction * length)
        decay_length = self.decay_length or max(length - stable, 1)
        progress = np.clip((t - stable) / decay_length, 0, 1)
        left = (1 + np.cos(np.pi * progress)) / 2 if self.curve == "cosine" else 1 - progress
        return np.asarray(self.min_lr + (self.max_lr - self.min_lr) * left**self.power)


@dataclass(frozen=True, kw_only=True)
class Geometric(Schedule):
    """rate(t) = max_lr · gamma^(t // P) with P = lcm(every, step_size): exponential, multiplicative and step.

    In MindSpore Lite the callback runs every `every` epochs, and StepLRLambda acts only on multiples
    of `step_size`: hence the least common multiple. Unset, `step_size` is a quarter of the run and
    `gamma` takes the rate to a hundredth at its last change.

    >>> from runner.schedules import Horizon
    >>> Geometric(max_lr=8, gamma=0.5, step_size=2)(np.arange(6), Horizon(6, 1))
    array([8., 8., 4., 4., 2., 2.])
    """

    gamma: Positive | None = None
    step_size: Count | None = 1
    every: Count = 1

    def shape(self, t: Array, length: int) -> Array:
        period = math.lcm(self.every, self.step_size or math.ceil(length / 4))
        gamma = self.gamma or 0.01 ** (1 / max((length - 1) // period, 1))
        return np.asarray(self.max_lr * gamma ** (t // period))


@dataclass(frozen=True, kw_only=True)
class MultiStep(Schedule):
    """rate(t) = max_lr · gamma^(number of milestones ≤ t). Unset, they lie at a half and three quarters of the run."""

    milestones: tuple[Count, ...] | None = None
    gamma: Positive = 0.1

    def shape(self, t: Array, length: int) -> Array:
        milestones = (length / 2, length * 3 / 4) if self.milestones is None else sorted(self.milestones)
        return np.asarray(self.max_lr * self.gamma ** np.searchsorted(milestones, t, side="right"))


@dataclass(frozen=True, kw_only=True)
class InverseSqrt(Schedule):
    """rate(t) = max_lr / √(1 + t / timescale).

    Unset, the timescale is the warm-up's steps, as in Vaswani et al. (2017), or without warm-up or by epoch a
    twentieth of the run.
    """

    timescale: Positive | None = None

    def shape(self, t: Array, length: int) -> Array:
        if self.timescale:
            timescale = self.timescale
        elif self.unit == "step" and self.warmup_steps:
            timescale = self.warmup_steps
        else:
            timescale = length / 20
        return np.asarray(self.max_lr / np.sqrt(1 + t / timescale))


@dataclass(frozen=True, kw_only=True)
class Lambda(Schedule):
    """MindSpore Lite's LRScheduler: after epoch e, if `every` divides e + 1, rate = fn(rate, e).

    The function is replayed from epoch 0 whenever rates are needed, so it must keep no state.
    """

    unit: Literal["step", "epoch"] = "epoch"
    fn: str = "runner.schedules.time_decay"
    every: Count = 1

    def check(self) -> None:
        imported_function("fn", self.fn)

    def shape(self, t: Array, length: int) -> Array:
        function = imported_function("fn", self.fn)
        rates = [self.max_lr]
        for finished in range(self.every - 1, int(t.max(initial=0)), self.every):
            rates.append(float(function(rates[-1], finished)))
        return np.take(rates, t // self.every)


def time_decay(rate: float, epoch: int) -> float:
    """The default `fn` of `Lambda`. Called after each epoch, it gives max_lr · 5 / (5 + epoch).

    >>> from runner.schedules import Horizon
    >>> Lambda(max_lr=42)(np.arange(3), Horizon(3, 1))
    array([42., 35., 30.])
    """
    return rate * (5 + epoch) / (6 + epoch)
