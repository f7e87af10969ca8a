"""Gathers a cohort's metrics, so that each trial's file is written now and then and not at every chunk."""

import time
from collections.abc import Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Self

import numpy as np

from runner.records.folder import Folder
from runner.records.points import POINT
from runner.settings import Array


class Recorder:
    def __init__(self, *, replays: bool = True) -> None:
        self.replays = replays  # as in `Points.append`
        self._writing: Future[None] | None = None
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

    def flush(self, folders: Sequence[Folder], last_steps: Mapping[int, int] | None = None) -> Self:
        """Start to write everything noted, but for trial k nothing after `last_steps[k]`.

        That takes a tenth of a millisecond for each trial, so it is left to a thread while this one launches kernels.
        """
        self.wait()
        if self._points:
            noted = self._points, self._values, list(self._names), list(folders), last_steps or {}
            thread = ThreadPoolExecutor(1)
            self._writing, self._points, self._values = thread.submit(self._write, *noted), [], []
            thread.shutdown(wait=False)
        return self

    def wait(self) -> None:
        """Until the last flush is in the files. Raises what it raised."""
        writing, self._writing = self._writing, None
        if writing:
            writing.result()

    def _write(
        self, noted: list[Array], values: list[Array], names: list[str], folders: list[Folder], ends: Mapping[int, int]
    ) -> None:
        points = np.concatenate(noted, dtype=POINT)
        order = np.argsort(points["step"], kind="stable")
        points, table = points[order], np.concatenate(values)[order]
        for k, folder in enumerate(folders):
            points["value"] = table[:, k]
            folder.points.append(
                points[points["step"] <= ends[k]] if k in ends else points, names, replays=self.replays
            )
