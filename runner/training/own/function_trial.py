"""The `trial` that a user's function is given. docs/own-model.md is its manual."""

import operator
import time
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from runner import masking
from runner.data.base import Dataset
from runner.optimizers import Optimizer
from runner.schedules.rates import Rates, Recipe, traceable
from runner.settings import Array, InputError
from runner.training.own.curves import LAST_STEP, CurveWriter
from runner.training.run import Run
from runner.training.stop import Interrupted, Stop


class Split:
    """The arrays are copies, made when they are first read."""

    def __init__(self, data: Dataset, name: str) -> None:
        self._data = data
        self._split = getattr(data, name)
        self.rows: Array = getattr(data.rows, name).copy()

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def x(self) -> Array:
        if not self._data.encoding.features:
            raise InputError("data=rows has no x or y: load your data, and index it with trial.data.train.rows")
        return np.array(self._split.x)

    @cached_property
    def y(self) -> Array:
        if not self._data.has_target:
            raise InputError("this data has no y: set data.target, or index your own with trial.data.train.rows")
        return np.array(self._split.y[:, 0], np.int64 if self._data.encoding.classes else np.float32)


class Splits:
    def __init__(self, data: Dataset) -> None:
        self.train = Split(data, "train")
        self.val = Split(data, "val")
        self.test = Split(data, "test")
        self.classes = data.encoding.classes
        self.target_mean = data.encoding.target_mean
        self.target_std = data.encoding.target_std


@dataclass(frozen=True)
class OptimizerFactory:
    """The candidate's optimizer with its settings, in the user's framework."""

    settings: Optimizer
    schedule: Rates

    def torch(self, parameters: Any) -> Any:
        """A `torch.optim.Optimizer` at the peak rate. Give it to `trial.schedule.torch` for the other rates."""
        from runner.optimizers import for_torch

        return for_torch.build(self.settings, parameters, self.schedule.peak)

    def optax(self, schedule: Rates | None = None) -> Any:
        """An `optax.GradientTransformation` that follows `schedule`, by default the trial's."""
        from runner.optimizers import for_optax

        rates = self.schedule if schedule is None else schedule
        return for_optax.build(self.settings, rates.optax(), traceable(rates.momenta))


class FunctionTrial:
    def __init__(self, run: Run, curves: CurveWriter, stop: Stop) -> None:
        trial = run.trial
        data = trial.data.load()
        self.seed = trial.seed
        self.config = masking.reveal(trial.config)  # which is a copy
        self.folder = run.folder.out
        self.data = Splits(data) if len(data.rows.train) else None
        self.schedule = Recipe(trial.schedule, trial.momentum, trial.optimizer.momentum).rates(trial.horizon)
        self.optimizer = OptimizerFactory(trial.optimizer, self.schedule)
        self._curves = curves
        self._stop = stop

    def log(self, step: int, values: Mapping[str, Any]) -> None:
        """Keep each of `values` as a point at `step`, for the folder and MLflow."""
        now = time.time()
        try:
            step = operator.index(step)
            if not 0 <= step <= LAST_STEP:
                raise ValueError(f"the step is {step}")
            for name, value in values.items():
                if name != "lr":
                    self._curves.add(name, step, float(value), now)
        except (TypeError, ValueError, AttributeError) as error:
            raise InputError(f"trial.log takes a step from 0 and a mapping of names to numbers: {error}") from None
        if self._curves.is_due(now):
            self._curves.flush()
            if self._stop:
                raise Interrupted
