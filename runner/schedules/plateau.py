"""The one schedule that reads validation scores."""

import bisect
import math
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from runner.schedules.base import History, Horizon, Schedule
from runner.settings import Array, Fraction, NonNegative, Whole


@dataclass
class _Seen:
    best: float = math.inf
    stalled: int = 0
    resting: int = 0
    cuts: list[int] = field(default_factory=list)  # the steps at which the rate fell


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
        seen, new = History.of(horizon.scores).news((self, patience), _Seen())
        for done, score in new:
            scale = abs(seen.best) if self.threshold_mode == "rel" else 1
            if seen.best == math.inf or score < seen.best - self.threshold * scale:
                seen.best, seen.stalled = score, 0
            else:
                seen.stalled += 1
            if seen.resting:
                seen.resting, seen.stalled = seen.resting - 1, 0
            if seen.stalled > patience:
                seen.cuts.append(done)
                seen.resting, seen.stalled = self.cooldown, 0
        earlier = bisect.bisect(seen.cuts, steps.min(initial=horizon.total_steps))
        cuts = earlier + np.searchsorted(seen.cuts[earlier:], steps, side="right")
        return np.asarray(np.maximum(self.max_lr * self.factor**cuts, self.min_lr))

    @property
    def reads_scores(self) -> bool:
        return True
