"""The one schedule that reads validation scores."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from runner.schedules.base import Horizon, Schedule
from runner.settings import Array, Fraction, NonNegative, Whole


@dataclass(frozen=True, kw_only=True)
class Plateau(Schedule):
    """rate ← max(rate · factor, min_lr) after more than `patience` evaluations in a row without progress.

    Progress is a score below best − threshold · |best|, or best − threshold with threshold_mode=abs.
    That is PyTorch's ReduceLROnPlateau but for the absolute value, without which a slightly worse
    negative score, such as a log-likelihood, counts as progress. `patience` and `cooldown` count
    evaluations whatever the unit. Unset, `patience` is a tenth of the run's evaluations.

    >>> scores = ((1, 0.5), (2, 0.6), (3, 0.7))
    >>> Plateau(max_lr=1, patience=1)(np.arange(4), Horizon(4, 1, scores))
    array([1. , 1. , 1. , 0.1])
    """

    factor: Fraction = 0.1
    patience: Whole | None = None
    threshold: NonNegative = 1e-4
    threshold_mode: Literal["rel", "abs"] = "rel"
    cooldown: Whole = 0
    min_lr: NonNegative = 0.0

    def check(self) -> None:
        self.require_below_peak("min_lr")

    def after_warmup(self, steps: Array, horizon: Horizon) -> Array:
        evaluations = horizon.total_steps // (horizon.eval_every or horizon.steps_per_epoch)
        patience = evaluations // 10 if self.patience is None else self.patience
        best, stalled, resting, cuts = math.inf, 0, 0, []
        for done, score in horizon.scores:
            if best == math.inf or score < best - self.threshold * (abs(best) if self.threshold_mode == "rel" else 1):
                best, stalled = score, 0
            else:
                stalled += 1
            if resting:
                resting, stalled = resting - 1, 0
            if stalled > patience:
                cuts.append(done)
                resting, stalled = self.cooldown, 0
        return np.maximum(self.max_lr * self.factor ** np.searchsorted(cuts, steps, side="right"), self.min_lr)

    @property
    def reads_scores(self) -> bool:
        return True
