"""A schedule for a run that is shorter than the one it was set for."""

from dataclasses import dataclass

import numpy as np

from runner.schedules.base import Horizon, Schedule
from runner.schedules.momentum import Momentum
from runner.schedules.rates import Recipe
from runner.settings import Array, Count


@dataclass(frozen=True, kw_only=True)
class Shortened(Schedule):
    """The whole shape that `full` has over `full_steps`, so that a warm-up or a milestone keeps its share of the run.

    >>> from runner.schedules import MultiStep
    >>> full = MultiStep(max_lr=1.0, milestones=(60,), gamma=0.1, unit="step")
    >>> Shortened(max_lr=1.0, full=full, full_steps=90, full_epoch=9)(np.arange(3), Horizon(3, 3))
    array([1. , 1. , 0.1])
    """

    full: Schedule
    full_steps: Count
    full_epoch: Count  # in steps

    def after_warmup(self, steps: Array, horizon: Horizon) -> Array:
        rates = Recipe(self.full, Momentum(), 0.0).rates(Horizon(self.full_steps, self.full_epoch))
        return np.asarray(rates.over(horizon.total_steps).values[steps])
