"""A trial: one model, trained once, with everything that decides its numbers."""

import functools
from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np

from runner.backends.base import Backend
from runner.data.base import Source
from runner.models.base import EVAL_ROWS, Model
from runner.optimizers import Optimizer
from runner.schedules import Horizon, Momentum, Schedule
from runner.settings import Array, Count, InputError, Positive, SettingError, Settings, Whole

MAX_STEPS = 10_000_000
BYTES_PER_STEP = 500  # in the run folder and MLflow together
COPIES = 5  # of each weight, at most: itself, its gradient and the optimizer's state


@dataclass(frozen=True, kw_only=True)
class Train(Settings):
    epochs: Count | None = 30
    steps: Count | None = None
    batch_size: Count = 32
    eval_every: Count | None = None
    log_grad_norm: bool = False
    checkpoint_seconds: Positive = 30.0

    def check(self) -> None:
        if self.epochs is None and self.steps is None:
            raise SettingError("epochs", None, "a whole number, 1 or more, unless train.steps is given")


@dataclass(frozen=True, kw_only=True)
class Trial(Settings):
    seed: Whole = 0
    model: Model
    data: Source
    optimizer: Optimizer
    schedule: Schedule
    momentum: Momentum = Momentum()
    backend: Backend
    train: Train = Train()
    metric: str | None = None
    tuning: bool = False  # a tuning trial never sees the test data

    @functools.cached_property
    def horizon(self) -> Horizon:
        per_epoch = -(-len(self.data.load().train.x) // self.train.batch_size)
        total = self.train.steps or (self.train.epochs or 0) * per_epoch
        if total > MAX_STEPS:
            raise InputError(
                f"this run has {total:,} steps, past the limit of {MAX_STEPS:,}; its curves alone would take "
                f"{gigabytes(total * BYTES_PER_STEP)}. Lower train.steps or train.epochs, or raise train.batch_size"
            )
        return Horizon(total, per_epoch, eval_every=self.train.eval_every)

    @property
    def eval_every(self) -> int:
        return self.train.eval_every or self.horizon.steps_per_epoch

    @functools.cached_property
    def metrics(self) -> tuple[str, ...]:
        """The scores that may rank this trial, most telling first: `metric` alone, if it is set."""
        offered = self.model.metrics(self.data.load())
        if self.metric is not None and self.metric not in offered:
            raise SettingError("metric", self.metric, f"one of {', '.join(offered)} for this model and data")
        return (self.metric,) if self.metric else offered

    @property
    def running_metric(self) -> str:
        """The score to follow in mid-run, when a likelihood would cost too much."""
        return "val/pseudo_likelihood" if "likelihood" in self.metrics[0] else self.metrics[0]

    @property
    def cohort_key(self) -> Hashable:
        """Equal for trials that can be stacked."""
        shared = self.model, self.data, self.backend, self.train, self.metric, self.tuning
        return *shared, self.optimizer.stack_key, type(self.momentum) is Momentum

    def rates(self, steps: Array | None = None, horizon: Horizon | None = None) -> Array:
        """The rates of `steps`, by default those planned for the whole run, checked."""
        steps = np.arange(self.horizon.total_steps) if steps is None else steps
        try:
            with np.errstate(all="ignore"):
                rates = np.broadcast_to(self.schedule(steps, horizon or self.horizon), steps.shape).astype(np.float64)
        except SettingError as error:
            raise error.within("schedule") from None
        for bad in np.flatnonzero(~((rates >= 0) & np.isfinite(rates)))[:1]:
            raise InputError(
                f"schedule gives the rate {rates[bad]} at step {steps[bad]}; rates must be finite, 0 or more"
            )
        return rates

    def momenta(self) -> Array:
        try:
            return self.momentum(self.optimizer.momentum, self.schedule, self.horizon)
        except SettingError as error:
            raise error.within("momentum") from None

    @functools.cached_property
    def step_bytes(self) -> int:
        """Roughly the memory that one step touches."""
        return self._bytes(copies=3, rows=min(self.train.batch_size, len(self.data.load().train.x)))

    @functools.cached_property
    def total_bytes(self) -> int:
        """A generous estimate of all the memory that this trial needs, beside the data."""
        order, schedules = 8 * len(self.data.load().train.x), 32 * self.horizon.total_steps
        return 2 * self.step_bytes + self._bytes(COPIES - 3, EVAL_ROWS) + order + schedules

    def most_in(self, memory: int, cohorts: int = 1) -> int:
        """The size for each of `cohorts` that share `memory`. Raises `InputError` if even one trial does not fit."""
        data = self.data.load().train.x.size * np.dtype(self.backend.dtype).itemsize
        if data + self.total_bytes > memory:
            raise InputError(
                f"one trial would need about {gigabytes(data + self.total_bytes)}, and the backend has "
                f"{gigabytes(memory)}: lower model.hidden or train.batch_size"
            )
        return max(min(self.backend.cohort_size(self.step_bytes), (memory // cohorts - data) // self.total_bytes), 1)

    def _bytes(self, copies: int, rows: int) -> int:
        shapes = self.model.shapes(self.data.load()).values()
        weights, widths = sum(r * c for r, c in shapes), sum(r + c for r, c in shapes if r > 1)
        return (copies * weights + rows * widths) * np.dtype(self.backend.dtype).itemsize


def gigabytes(size: float) -> str:
    return f"{size / 1e9:,.1f} GB"
