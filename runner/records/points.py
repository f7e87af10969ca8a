"""A trial's curves: an append-only file of fixed-size points, in order of step."""

import os
from pathlib import Path

import numpy as np

from runner.settings import Array

POINT = np.dtype([("step", "<u4"), ("metric", "<u2"), ("value", "<f8"), ("time", "<i8")])
_SCORES = ("loss", "accuracy", "rmse", "pseudo_likelihood", "log_likelihood", "log_likelihood_ais")
METRICS = (  # a point stores its index here, so new names go at the end
    *("lr", "train/loss", "momentum", "train/grad_norm"),
    *(f"{split}/{score}" for split in ("val", "test") for score in _SCORES),
    *("ais/standard_error", "ais/effective_samples", "ais/shortfall"),
)


class Points:
    def __init__(self, path: Path) -> None:
        self.path = path

    def __len__(self) -> int:
        """The number of whole points. A killed process may have left part of one more."""
        return self.path.stat().st_size // POINT.itemsize if self.path.exists() else 0

    def read(self, start: int = 0, limit: int | None = None) -> Array:
        """The points from the index `start`, which counts from the end if negative."""
        wanted = range(len(self))[start:][:limit]
        if not wanted:
            return np.empty(0, POINT)
        return np.fromfile(self.path, POINT, count=len(wanted), offset=wanted.start * POINT.itemsize)

    def curve(self, metric: str) -> tuple[Array, Array]:
        """One metric's steps and values."""
        points = self.read()
        points = points[points["metric"] == METRICS.index(metric)]
        return points["step"].astype(np.int64), points["value"]

    def steps_done(self) -> int:
        return sum(step + 1 for step in self.read(-1)["step"].tolist())

    def append(self, points: Array) -> None:
        """Add the points that are new. Steps replayed after a resume keep their first timestamps."""
        if len(tail := self.read(-len(METRICS))):
            last = tail["step"][-1]
            known = np.isin(points["metric"], tail["metric"][tail["step"] == last])
            points = points[(points["step"] > last) | ((points["step"] == last) & ~known)]
        with self.path.open("ab") as file:
            file.truncate(len(self) * POINT.itemsize)
            file.write(points.tobytes())

    def sync(self) -> None:
        with self.path.open("ab") as file:
            os.fsync(file.fileno())
