"""How momentum moves during a run, with the optimizer's `momentum` as its top value."""

from dataclasses import dataclass

import numpy as np

from runner.schedules.base import Horizon, Schedule
from runner.settings import Array, BelowOne, Count, SettingError, Settings


@dataclass(frozen=True, kw_only=True)
class Momentum(Settings):
    """momentum(t) = top. Subclasses move it."""

    def __call__(self, top: float, schedule: Schedule, horizon: Horizon) -> Array:
        """The momentum of every step of the run."""
        return np.full(horizon.total_steps, top)


@dataclass(frozen=True, kw_only=True)
class InverseMomentum(Momentum):
    """momentum(t) = top − (top − low) · h(t), where h is 0 at the lowest rate and 1 at the peak.

    This is the momentum of PyTorch's CyclicLR and OneCycleLR. Unset, `low` is 0.1 below the top, or 0.
    """

    low: BelowOne | None = None

    def __call__(self, top: float, schedule: Schedule, horizon: Horizon) -> Array:
        low = _low(self.low, top, default=max(top - 0.1, 0))
        return top - (top - low) * schedule.settled(horizon).heights(horizon)


@dataclass(frozen=True, kw_only=True)
class RampMomentum(Momentum):
    """momentum(t) = low + (top − low) · min(t / ramp_steps, 1).

    Unset, `low` is 0.5, or the top if that is less, and the ramp takes a quarter of the run.
    """

    low: BelowOne | None = None
    ramp_steps: Count | None = None

    def __call__(self, top: float, schedule: Schedule, horizon: Horizon) -> Array:
        low = _low(self.low, top, default=min(top, 0.5))
        end = self.ramp_steps or horizon.total_steps / 4
        return np.asarray(np.interp(np.arange(horizon.total_steps), (0, end), (low, top)))


def _low(low: float | None, top: float, default: float) -> float:
    if low is not None and low > top:
        raise SettingError("low", low, f"at most optimizer.momentum, {top}")
    return default if low is None else low
