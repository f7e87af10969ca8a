"""Gathers a cohort's metrics, so that each trial's file is written now and then and not at every chunk."""

import time
from collections.abc import Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from runner.records.points import POINT, Points
from runner.settings import Array


@dataclass
class _Batch:
    points: list[Array] = field(default_factory=list)  # the same for every trial, but for the values
    values: list[Array] = field(default_factory=list)  # (points, K)


class Recorder:
    def __init__(self, *, replays: bool = True) -> None:
        self.replays = replays  # as in `Points.append`
        self._writing: Future[None] | None = None
        self._names: dict[str, int] = {}
        self._batch = _Batch()

    def add(self, first_step: int, metrics: Mapping[str, Array]) -> None:
        """Note metrics of the shape (steps, K), or (K,) for a single step."""
        for name, values in metrics.items():
            table = np.atleast_2d(values)
            points = np.empty(len(table), POINT)
            points["step"] = np.arange(first_step, first_step + len(table))
            points["metric"] = self._names.setdefault(name, len(self._names))
            points["time"] = time.time_ns() // 10**6
            self._batch.points.append(points)
            self._batch.values.append(table)

    def flush(self, curves: Sequence[Points], last_steps: Mapping[int, int] | None = None) -> Self:
        """Start to write everything noted, but for trial k nothing after `last_steps[k]`.

        That takes a tenth of a millisecond for each trial, so it is left to a thread while this one launches kernels.
        """
        self.wait()
        if self._batch.points and curves:
            thread = ThreadPoolExecutor(1)
            self._writing = thread.submit(self._write, self._batch, list(self._names), curves, last_steps or {})
            thread.shutdown(wait=False)
        self._batch = _Batch()
        return self

    def wait(self) -> None:
        """Until the last flush is in the files. Raises what it raised."""
        writing, self._writing = self._writing, None
        if writing:
            writing.result()

    def _write(self, batch: _Batch, names: list[str], curves: Sequence[Points], last_steps: Mapping[int, int]) -> None:
        points = np.concatenate(batch.points, dtype=POINT)
        order = np.argsort(points["step"], kind="stable")
        points = points[order]
        table = np.concatenate(batch.values)[order]
        for k, own in enumerate(curves):
            points["value"] = table[:, k]
            kept = points[points["step"] <= last_steps[k]] if k in last_steps else points
            own.append(kept, names, replays=self.replays)
