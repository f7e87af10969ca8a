"""A schedule worked out for one run."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from runner.schedules.base import Horizon, Schedule
from runner.settings import Array, InputError, SettingError


@dataclass(frozen=True, eq=False)
class Rates:
    """The rate of each step of a run, and its momentum.

    >>> rates = Rates(np.array([0.1, 0.2, 0.0]), np.full(3, 0.9))
    >>> len(rates), rates.peak, rates(1), rates(1000)
    (3, 0.2, 0.2, 0.0)
    """

    values: Array
    momenta: Array

    @property
    def peak(self) -> float:
        return float(vars(self)["values"].max())  # past a subclass that watches for use of the rates themselves

    def __len__(self) -> int:
        return len(self.momenta)

    def __call__(self, step: int) -> float:
        """The rate of `step`, which counts from 0. Past the end the last rate holds."""
        last = len(self) - 1
        return float(self.values[min(max(int(step), 0), last)])

    def torch(self, optimizer: Any) -> Any:
        """A PyTorch `LRScheduler`, to be stepped after each update."""
        from runner.schedules.torch_scheduler import Scheduler

        return Scheduler(optimizer, self)

    def optax(self) -> Callable[[Any], Any]:
        """A function from the count of updates to the rate, which JAX can trace."""
        import jax.numpy as jnp

        values = jnp.asarray(self.values)
        return lambda count: values[jnp.clip(jnp.asarray(count, int), 0, len(values) - 1)]

    def __repr__(self) -> str:
        return f"<Rates: {len(self):,} steps, with a peak of {self.peak:.4g}>"


def checked_rates(schedule: Schedule, horizon: Horizon, steps: Array | None = None) -> Array:
    """The rates of `steps`, by default all. Raises `InputError` for one that no optimizer could use."""
    steps = np.arange(horizon.total_steps) if steps is None else steps
    try:
        with np.errstate(all="ignore"):
            rates = np.broadcast_to(schedule(steps, horizon), steps.shape).astype(np.float64)
    except SettingError as error:
        raise error.within("schedule") from None
    is_usable = np.isfinite(rates) & (rates >= 0)
    if not is_usable.all():
        bad = np.argmin(is_usable)
        raise InputError(f"schedule gives the rate {rates[bad]} at step {steps[bad]}; rates must be finite, 0 or more")
    return rates
