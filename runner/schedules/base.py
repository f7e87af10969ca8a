"""What every schedule shares: the run's horizon, the peak, warm-up and the unit of time."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, Self, TypeVar

import numpy as np

from runner.settings import Array, BelowOne, Positive, SettingError, Settings, Whole

T = TypeVar("T")


class History(list[tuple[int, float]]):
    """Scores that only grow, so that a reader can go on from where it stopped and need not start over."""

    @cached_property
    def _readers(self) -> dict[Hashable, tuple[int, Any]]:
        return {}

    def news(self, reader: Hashable, start: T) -> tuple[T, list[tuple[int, float]]]:
        """What `reader` keeps, which at first is `start`, and the scores that it has not seen."""
        seen, kept = self._readers.get(reader, (0, start))
        self._readers[reader] = len(self), kept
        return kept, self[seen:]

    @classmethod
    def of(cls, scores: Sequence[tuple[int, float]]) -> "History":
        return scores if isinstance(scores, History) else cls(scores)


@dataclass(frozen=True)
class Horizon:
    """What a schedule knows of the run.

    `scores` holds (steps done, validation score) for each evaluation so far, signed so that lower is better.
    """

    total_steps: int
    steps_per_epoch: int
    scores: Sequence[tuple[int, float]] = ()
    eval_every: int | None = None  # steps; None: an epoch

    def window(self, start: int, stop: int | None = None) -> "Horizon":
        """The steps from `start` up to `stop` or the end, as a run of their own."""
        stop = self.total_steps if stop is None else stop
        scores, new = History.of(self.scores).news((start, stop), History())
        scores += [(done - start, score) for done, score in new if start < done <= stop]
        if isinstance(self.scores, History):
            return replace(self, total_steps=stop - start, scores=scores)
        return replace(self, total_steps=stop - start, scores=tuple(scores))


@dataclass(frozen=True, kw_only=True)
class Schedule(Settings):
    """A pure function from steps to rates. A subclass writes `shape`.

    Warm-up comes first: step t < W runs at (t + 1) / W of the shape's first rate, where W is `warmup_steps` or the
    share `warmup_fraction` of the run. The shape then starts from its own time 0 and fills the rest of the run.
    """

    max_lr: Positive
    warmup_steps: Whole = 0
    warmup_fraction: BelowOne = 0.0
    unit: Literal["step", "epoch"] = "step"

    def shape(self, t: Array, length: int) -> Array:
        """The rates at the whole-numbered times `t`, in a run of `length`. Both count in `unit`."""
        raise NotImplementedError(f"{type(self).__name__} must define shape(t, length)")

    def __call__(self, steps: Array, horizon: Horizon) -> Array:
        """The rate of each of `steps`, which count updates from 0."""
        settled = self.settled(horizon)
        if settled is not self:
            return Schedule.__call__(settled, steps, horizon)
        steps = np.asarray(steps, dtype=np.int64)
        if self.warmup_steps >= horizon.total_steps:
            raise SettingError("warmup_steps", self.warmup_steps, f"less than the run's {horizon.total_steps} steps")
        rates = self.after_warmup(np.maximum(steps - self.warmup_steps, 0), horizon.window(self.warmup_steps))
        warmup = np.minimum((steps + 1) / max(self.warmup_steps, 1), 1)
        return np.asarray(rates * warmup)

    def settled(self, horizon: Horizon) -> Self:
        """The same schedule with its warm-up in steps. A subclass's own `warmup_fraction` is left to that class."""
        name = "warmup_fraction"
        is_redefined = self.__dataclass_fields__[name] is not Schedule.__dataclass_fields__[name]
        if not self.warmup_fraction or is_redefined:
            return self
        if self.warmup_steps:
            raise SettingError(name, self.warmup_fraction, f"0 while warmup_steps is {self.warmup_steps}")
        steps = min(round(self.warmup_fraction * horizon.total_steps), horizon.total_steps - 1)
        return replace(self, warmup_steps=steps, warmup_fraction=0)

    def after_warmup(self, steps: Array, horizon: Horizon) -> Array:
        """The rates as if there were no warm-up. Override this where `shape` would know too little of the run."""
        return self.shape(steps // self.steps_per_unit(horizon), self.length(horizon))

    def steps_per_unit(self, horizon: Horizon) -> int:
        return horizon.steps_per_epoch if self.unit == "epoch" else 1

    def length(self, horizon: Horizon) -> int:
        """The run's length in `unit`."""
        return math.ceil(horizon.total_steps / self.steps_per_unit(horizon))

    def heights(self, horizon: Horizon) -> Array:
        """How high each step's rate stands, from 0 at the run's lowest rate to 1 at the peak."""
        rates = self(np.arange(horizon.total_steps), horizon)
        low = rates[self.warmup_steps :].min()
        high = max(rates.max(), self.max_lr)
        return np.asarray(np.clip((rates - low) / ((high - low) or 1), 0, 1))

    def first_cycle(self, length: int) -> int:
        """How long the first cycle lasts in a run of `length`, both in `unit`; 0 for a shape without cycles."""
        return 0

    def warnings(self, horizon: Horizon) -> list[str]:
        length = self.length(horizon.window(self.settled(horizon).warmup_steps))
        cycle = self.first_cycle(length)
        if cycle <= length:
            return []
        return [f"the schedule's first cycle takes {cycle:,} {self.unit}s and will not finish in the run's {length:,}"]

    @property
    def reads_scores(self) -> bool:
        """Whether the rates depend on `Horizon.scores`, and so must be asked for again after each evaluation."""
        return False

    def require_below_peak(self, key: str) -> None:
        """Refuse a value of the setting `key` above `max_lr`."""
        value = getattr(self, key)
        if value is not None and value > self.max_lr:
            raise SettingError(key, value, f"at most the peak rate, {self.max_lr}")
