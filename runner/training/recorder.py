"""Gathers a cohort's metrics, so that each trial's file is written now and then and not at every chunk."""

import time
from collections.abc import Mapping, Sequence

import numpy as np

from runner.records.folder import Folder
from runner.records.points import POINT
from runner.settings import Array


class Recorder:
    def __init__(self) -> None:
        self._names: dict[str, int] = {}
        self._points: list[Array] = []  # the same for every trial, but for the values
        self._values: list[Array] = []  # (points, K)

    def add(self, first_step: int, metrics: Mapping[str, Array]) -> None:
        """Note metrics of the shape (steps, K), or (K,) for a single step."""
        for name, values in metrics.items():
            self._values.append(values := np.atleast_2d(values))
            self._points.append(points := np.empty(len(values), POINT))
            points["step"] = np.arange(first_step, first_step + len(values))
            points["metric"], points["time"] = self._names.setdefault(name, len(self._names)), time.time_ns() // 10**6

    def flush(
        self, folders: Sequence[Folder], last_steps: Mapping[int, int] | None = None, *, replays: bool = True
    ) -> None:
        """Write everything noted, but for trial k nothing after `last_steps[k]`."""
        if not self._points:
            return
        points = np.concatenate(self._points, dtype=POINT)
        order = np.argsort(points["step"], kind="stable")
        points, values = points[order], np.concatenate(self._values)[order]
        for k, folder in enumerate(folders):
            points["value"] = values[:, k]
            own = points[points["step"] <= last_steps[k]] if last_steps and k in last_steps else points
            folder.points.append(own, list(self._names), replays=replays)
        self._points, self._values = [], []
