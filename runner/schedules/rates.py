"""A schedule worked out for one run."""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from runner.schedules.base import Horizon, Schedule
from runner.schedules.momentum import Momentum
from runner.settings import Array, Count, InputError, SettingError, Settings, checked

MAX_STEPS = 10_000_000
FEWEST_IN_A_LOOP = 10  # fewer calls than this are a look at the rates, and not a training loop

# Settings whose meaning depends on the length of a step, or may.
_TIMED = {
    "annealing_length", "cycle_length", "decay_length", "every", "fn", "gamma", "milestones", "points", "ramp_steps",
    "scale_fn", "step_size", "step_size_down", "step_size_up", "timescale", "unit", "warmup_steps",
}  # fmt: skip


class Recipe(NamedTuple):
    """What rates are made from, apart from the horizon."""

    schedule: Schedule
    momentum: Momentum
    top_momentum: float

    def rates(self, horizon: Horizon) -> "Rates":
        values = checked_rates(self.schedule, horizon)
        return Rates(values, self.momentum(self.top_momentum, self.schedule, horizon), self)


@dataclass
class Usage:
    """How far a training loop has gone through some rates, where it says so."""

    scheduler_steps: int | None = None  # of a PyTorch scheduler, if one was made
    calls: int = 0
    highest_step: int = -1  # of those calls
    resized: dict[int, "Rates"] = field(default_factory=dict)  # what `over` gave, by length

    @property
    def steps(self) -> int | None:
        """The number of updates. It is not known of a loop that reads the array, or that JAX has compiled."""
        if self.scheduler_steps is not None:
            return self.scheduler_steps
        asked_for_each = self.calls > self.highest_step >= FEWEST_IN_A_LOOP - 1
        return self.highest_step + 1 if asked_for_each else None


@dataclass(frozen=True, eq=False)
class Rates:
    """The rate of each step of a run, and its momentum.

    >>> rates = Rates(np.array([0.1, 0.2, 0.0]), np.full(3, 0.9))
    >>> len(rates), rates.peak, rates(1), rates(1000)
    (3, 0.2, 0.2, 0.0)
    """

    values: Array
    momenta: Array
    recipe: Recipe | None = None
    usage: Usage = field(default_factory=Usage, init=False)

    @property
    def peak(self) -> float:
        return float(self.values.max())

    def __len__(self) -> int:
        return len(self.values)

    def __call__(self, step: int) -> float:
        """The rate of `step`, which counts from 0. Past the end the last rate holds."""
        self.usage.calls += 1
        self.usage.highest_step = max(self.usage.highest_step, int(step))
        return float(self.values[self.index(step)])

    def index(self, step: int) -> int:
        return min(max(int(step), 0), len(self) - 1)

    def over(self, steps: int) -> "Rates":
        """The same shape over `steps` updates. A warm-up, or a milestone, keeps its share of the run.

        >>> Rates(np.array([4.0, 4.0, 4.0, 4.0, 1.0, 1.0]), np.zeros(6)).over(3).values
        array([4., 4., 1.])
        """
        steps = checked_steps(steps)
        if steps == len(self):
            return self
        if steps not in self.usage.resized:
            self.usage.resized[steps] = self._remade(steps) or self._stretched(steps)
        return self.usage.resized[steps]

    def torch(self, optimizer: Any) -> Any:
        """A PyTorch `LRScheduler`, to be stepped after each update."""
        from runner.schedules.torch_scheduler import Scheduler

        return Scheduler(optimizer, self)

    def optax(self) -> Callable[[Any], Any]:
        """A function from the count of updates to the rate, which JAX can trace."""
        return traceable(self.values)

    def csv(self) -> bytes:
        """As schedule.csv has them."""
        rows = enumerate(zip(self.values.tolist(), self.momenta.tolist(), strict=True))
        return "".join(["step,lr,momentum\n", *(f"{step},{lr},{momentum}\n" for step, (lr, momentum) in rows)]).encode()

    def __repr__(self) -> str:
        return f"<Rates: {len(self):,} steps, with a peak of {self.peak:.4g}>"

    def _remade(self, steps: int) -> "Rates | None":
        """The schedule worked out anew, if it is set in shares of the run, but for its warm-up."""
        if self.recipe is None:
            return None
        schedule, momentum, top_momentum = self.recipe
        if _counts_time(replace(schedule, warmup_steps=0)) or _counts_time(momentum):
            return None
        warmup_steps = min(round(schedule.warmup_steps * steps / len(self)), steps - 1)
        schedule = replace(schedule, warmup_steps=warmup_steps)
        return Recipe(schedule, momentum, top_momentum).rates(Horizon(steps, steps))

    def _stretched(self, steps: int) -> "Rates":
        nearest = np.arange(steps) * len(self) // steps
        return Rates(self.values[nearest], self.momenta[nearest])


def _counts_time(settings: Settings) -> bool:
    """Whether any of these settings is a number of steps or epochs. Of a user's own class, any may be."""
    if not type(settings).__module__.startswith("runner."):
        return True
    for each in dataclasses.fields(settings):
        if each.name in _TIMED and getattr(settings, each.name) not in (None, each.default):
            return True
    is_by_epoch = getattr(settings, "unit", "step") == "epoch"
    return is_by_epoch or any(map(_counts_time, getattr(settings, "parts", ())))


def traceable(values: Array) -> Callable[[Any], Any]:
    """A function from the count of updates to that step's value, which JAX can trace."""
    import jax.numpy as jnp

    on_device = jnp.asarray(values)
    return lambda count: on_device[jnp.clip(jnp.asarray(count, int), 0, len(values) - 1)]


def checked_steps(steps: object) -> int:
    count: int = checked("steps", steps, Count)
    if count > MAX_STEPS:
        raise SettingError("steps", steps, f"at most {MAX_STEPS:,}")
    return count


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
