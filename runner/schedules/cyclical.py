"""Schedules that rise and fall."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from runner.schedules.base import Horizon, Schedule
from runner.settings import Array, Count, Fraction, NonNegative, Positive, SettingError, Whole, imported_function

CYCLES = 4  # in a run, where the cycle's length is left unset


@dataclass(frozen=True, kw_only=True)
class Cyclical(Schedule):
    """A triangle wave (Smith 2017, arXiv:1506.01186), as in DJL's CyclicalTracker.

    rate(t) = base_lr + (max_lr − base_lr) · min(r / U, (U + D − r) / D) · s,
    where U = step_size_up, D = step_size_down and k, r = divmod(t, U + D).
    s is 1 (triangular), 2^−k (triangular2) or gamma^t (exp_range). A `scale_fn` replaces the mode:
    it is called with one number at a time, k + 1 or, with scale_mode=step, t.

    >>> Cyclical(mode="triangular2", base_lr=1, max_lr=5, step_size_up=2)(np.arange(8), Horizon(8, 1))
    array([1., 3., 5., 3., 1., 2., 3., 2.])
    """

    mode: Literal["triangular", "triangular2", "exp_range"] = "triangular"
    base_lr: Positive | None = None
    step_size_up: Count | None = None
    step_size_down: Whole | None = None
    gamma: Fraction | None = None
    scale_fn: str | None = None
    scale_mode: Literal["cycle", "step"] = "cycle"

    def check(self) -> None:
        self.require_below_peak("base_lr")
        if self.scale_fn is not None:
            imported_function("scale_fn", self.scale_fn)

    def shape(self, t: Array, length: int) -> Array:
        up, down = self._sizes(length)
        cycle, offset = np.divmod(t, up + down)
        height = np.minimum(offset / up, (up + down - offset) / down)
        base = self.base_lr or self.max_lr / 10
        return np.asarray(base + (self.max_lr - base) * height * self._scale(t, cycle, length))

    def first_cycle(self, length: int) -> int:
        return sum(self._sizes(length))

    def _sizes(self, length: int) -> tuple[int, int]:
        up = self.step_size_up or max(length // (2 * CYCLES), 1)
        return up, self.step_size_down or up

    def _scale(self, t: Array, cycle: Array, length: int) -> Array | float:
        if self.scale_fn is not None:
            function = imported_function("scale_fn", self.scale_fn)
            distinct, places = np.unique(cycle + 1 if self.scale_mode == "cycle" else t, return_inverse=True)
            return np.array([function(x) for x in distinct.tolist()], dtype=float)[places]
        if self.mode == "exp_range":
            gamma = 0.1 ** (1 / length) if self.gamma is None else self.gamma
            return np.asarray(gamma**t)
        return 0.5**cycle if self.mode == "triangular2" else 1.0


@dataclass(frozen=True, kw_only=True)
class Cycle(Schedule):
    """A triangle, then a geometric fall below the starting rate, repeated: ND4J's CycleSchedule.

    With L = cycle_length, A = annealing_length, S = (L − A) // 2 and r = t mod L:
    rate = initial_lr + (max_lr − initial_lr) · (1 − |r − S| / S) while r < 2S,
    and then initial_lr · annealing_decay^max(r − L + A, 0). ND4J lacks the max, and spikes when L − A is odd.

    >>> Cycle(initial_lr=1, max_lr=3, cycle_length=6, annealing_length=2)(np.arange(7), Horizon(7, 1))
    array([1. , 2. , 3. , 2. , 1. , 0.1, 1. ])
    """

    initial_lr: Positive | None = None
    cycle_length: Count | None = None
    annealing_length: Whole | None = None
    annealing_decay: Fraction = 0.1

    def check(self) -> None:
        self.require_below_peak("initial_lr")

    def shape(self, t: Array, length: int) -> Array:
        period = self.first_cycle(length)
        annealing = (period + 5) // 10 if self.annealing_length is None else self.annealing_length
        if period - annealing < 2:
            raise SettingError("cycle_length", period, f"at least annealing_length + 2 = {annealing + 2}")
        half = (period - annealing) // 2
        offset = t % period
        initial = self.initial_lr or self.max_lr / 10
        triangle = initial + (self.max_lr - initial) * (1 - np.abs(offset - half) / half)
        fall = initial * self.annealing_decay ** np.maximum(offset - period + annealing, 0)
        return np.asarray(np.where(offset < 2 * half, triangle, fall))

    def first_cycle(self, length: int) -> int:
        return self.cycle_length or max(length // CYCLES, 2)


@dataclass(frozen=True, kw_only=True)
class CosineRestarts(Schedule):
    """Half cosines from the peak, each `cycle_mult` times as long as the last (SGDR, arXiv:1608.03983).

    rate = min_lr + (max_lr − min_lr) · (1 + cos(π r / L)) / 2, at time r into a cycle of length L.
    """

    min_lr: NonNegative = 0.0
    cycle_length: Count | None = None
    cycle_mult: Count = 1

    def check(self) -> None:
        self.require_below_peak("min_lr")

    def shape(self, t: Array, length: int) -> Array:
        period = self.first_cycle(length)
        if self.cycle_mult == 1:
            progress = t % period / period
        else:
            starts = [0]
            while starts[-1] <= t.max(initial=0):
                starts.append(starts[-1] * self.cycle_mult + period)
            progress = np.interp(t, starts, range(len(starts))) % 1
        return np.asarray(self.min_lr + (self.max_lr - self.min_lr) * (1 + np.cos(np.pi * progress)) / 2)

    def first_cycle(self, length: int) -> int:
        first_cycles_in_run = sum(self.cycle_mult**cycle for cycle in range(CYCLES))
        return self.cycle_length or math.ceil(length / first_cycles_in_run)


@dataclass(frozen=True, kw_only=True)
class OneCycle(Schedule):
    """One rise and one long fall (Smith and Topin 2017, arXiv:1708.07120), as in PyTorch's OneCycleLR.

    The rate goes from max_lr / div_factor to max_lr at time p = pct_start · length − 1, then to
    max_lr / div_factor / final_div_factor at the last step, along half cosines or straight lines.
    With three_phase it first returns to its starting rate, at time 2p. An empty phase is skipped.
    """

    pct_start: Fraction = 0.3
    anneal_strategy: Literal["cos", "linear"] = "cos"
    div_factor: Positive = 25.0
    final_div_factor: Positive = 1e4
    three_phase: bool = False

    def check(self) -> None:
        if self.div_factor < 1:
            raise SettingError("div_factor", self.div_factor, "at least 1")
        if self.three_phase and self.pct_start > 0.5:
            raise SettingError(
                "pct_start", self.pct_start, "at most 0.5 with three_phase, which takes that share twice"
            )

    def shape(self, t: Array, length: int) -> Array:
        start = self.max_lr / self.div_factor
        return self._path(t, length, start, self.max_lr, start / self.final_div_factor)

    def heights(self, horizon: Horizon) -> Array:
        """Each phase spans the whole range from 0 to 1, so that inverse momentum is PyTorch's."""
        steps = np.maximum(np.arange(horizon.total_steps) - self.warmup_steps, 0)
        length = self.length(horizon.window(self.warmup_steps))
        return self._path(steps // self.steps_per_unit(horizon), length, start=0, peak=1, end=0)

    def _path(self, t: Array, length: int, start: float, peak: float, end: float) -> Array:
        top = max(self.pct_start * length - 1, 0)
        knots = {0: start} | {top: peak}  # of two knots at one time, the peak wins
        if self.three_phase:
            knots.setdefault(2 * top, start)
        knots.setdefault(length - 1, end)
        position = np.interp(t, list(knots), range(len(knots)))
        if self.anneal_strategy == "cos":
            phase, progress = np.divmod(position, 1)
            position = phase + (1 - np.cos(np.pi * progress)) / 2
        return np.asarray(np.interp(position, range(len(knots)), list(knots.values())))
