"""What a user's function is handed. docs/own-model.md is its manual."""

import copy
import operator
import re
import time
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np

from runner.data.base import Dataset
from runner.records.points import POINT
from runner.schedules.rates import Rates
from runner.settings import Array, InputError
from runner.training.run import Run
from runner.training.stop import Interrupted, Stop

FLUSH_SECONDS = 0.5
MOST_NAMES = 1000


class Part:
    """One split. The arrays are copies, made when they are first read."""

    def __init__(self, data: Dataset, name: str) -> None:
        self._data, self._split = data, getattr(data, name)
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


class Data:
    def __init__(self, data: Dataset) -> None:
        self.train, self.val, self.test = (Part(data, name) for name in ("train", "val", "test"))
        self.classes = data.encoding.classes
        self.target_mean, self.target_std = data.encoding.target_mean, data.encoding.target_std


class Watched(Rates):
    """Rates that know what was asked of them, and the furthest step."""

    asked: set[str]

    def __getattribute__(self, name: str) -> Any:
        super().__getattribute__("__dict__").setdefault("asked", set()).add(name)
        return super().__getattribute__(name)

    @property
    def furthest(self) -> int:
        return self.usage.scheduler_steps or 0

    @property
    def peak(self) -> float:
        return float(vars(self)["values"].max())

    def __len__(self) -> int:
        return len(self.momenta)


class Handed:
    def __init__(self, run: Run, stop: Stop) -> None:
        trial = run.trial
        self.seed, self.config, self.folder = trial.seed, copy.deepcopy(trial.config), run.folder.path
        self.data = Data(data) if len((data := trial.data.load()).raw.x) else None
        self.schedule = Watched(trial.rates(), trial.momenta())
        self._points, self._stop, self._flushed = run.folder.points, stop, time.time()
        self._names: dict[str, int] = {}
        self._pending: list[tuple[int, int, float, float]] = []

    def log(self, step: int, values: Mapping[str, Any]) -> None:
        """Keep each of `values` as a point at `step`, for the folder and MLflow."""
        now, names = time.time(), self._names
        try:
            if not 0 <= (step := operator.index(step)) < 2**32:
                raise ValueError(f"the step is {step}")
            for name, value in values.items():
                if name != "lr":
                    self._pending.append((step, names.get(name) or self._code(name), float(value), 1000 * now))
        except (TypeError, ValueError, AttributeError) as error:
            raise InputError(f"trial.log takes a step from 0 and a mapping of names to numbers: {error}") from None
        if now - self._flushed > FLUSH_SECONDS:
            self._flush()
            if self._stop:
                raise Interrupted

    def _code(self, name: str) -> int:
        if name not in self._names and (len(self._names) >= MOST_NAMES or not is_name(name)):
            raise ValueError(f"there may be {MOST_NAMES:,} names, of letters, digits and _-./: ; got {name!r}")
        return self._names.setdefault(name, len(self._names))

    def _flush(self) -> None:
        if self._pending:
            self._points.append(np.array(self._pending, POINT), list(self._names), replays=False)
        self._pending, self._flushed = [], time.time()


def is_name(name: object) -> bool:
    """Whether MLflow takes it for a metric's."""
    return isinstance(name, str) and len(name) <= 250 and bool(re.fullmatch(r"\w[\w\-. :]*(/\w[\w\-. :]*)*", name))
