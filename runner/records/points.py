"""A trial's curves: an append-only file of fixed-size points, and the list of their names."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from runner.masking import MASK, mask_known
from runner.migrations import trials as format_1
from runner.records.files import read_json, storing, write_json
from runner.settings import Array

# `time` is in milliseconds. A point is never rewritten, so MLflow stores one that is sent twice only once.
POINT = np.dtype([("step", "<u4"), ("metric", "<u2"), ("value", "<f8"), ("time", "<i8")])


class Points:
    def __init__(self, folder: Path) -> None:
        self.path, self.names_path = folder / "points.bin", folder / "metrics.json"

    def __len__(self) -> int:
        """The number of whole points. A killed process may have left part of one more."""
        try:
            return self.path.stat().st_size // POINT.itemsize
        except FileNotFoundError:
            return 0

    def names(self) -> list[str]:
        """What each point's `metric` is an index into. The list only grows, and does so before the points."""
        has_points = len(self) > 0  # asked first, since the names are written first
        if listed := read_json(self.names_path):
            return list(listed["names"])
        return list(format_1.NAMES) if has_points else []

    def read(self, start: int = 0, limit: int | None = None) -> Array:
        """The points from the index `start`, which counts from the end if negative."""
        wanted = range(len(self))[start:][:limit]
        if not wanted:
            return np.empty(0, POINT)
        return np.fromfile(self.path, POINT, count=len(wanted), offset=wanted.start * POINT.itemsize)

    def curve(self, name: str) -> tuple[Array, Array]:
        """One metric's steps and values."""
        points, names = self.read(), self.names()
        own = np.flatnonzero(points["metric"] == (names.index(name) if name in names else len(names)))
        own = own[np.argsort(points["step"][own], kind="stable")]  # a user's function may log in any order
        return points["step"][own].astype(np.int64), points["value"][own]

    def steps_done(self) -> int:
        last = self.read(-1)
        return int(last["step"][0]) + 1 if len(last) else 0

    def append(self, points: Array, names: Sequence[str], *, replays: bool = True) -> None:
        """Add points. With `replays` they come in order of step, and those already here keep their first timestamps."""
        known = self.names()
        # A script that prints `ann:PASSWORD@host:80` seems to name a metric.
        names = [name if name in known else mask_known(name).replace(MASK, "_") for name in names]
        listed = list(dict.fromkeys([*known, *names]))
        if listed != known or not self.names_path.exists():
            write_json(self.names_path, {"names": listed}, synced=False)
        points = points.copy()
        points["metric"] = np.take([listed.index(name) for name in names], points["metric"])
        if replays and len(tail := self.read(-len(listed))):
            last = tail["step"][-1]
            is_known = np.isin(points["metric"], tail["metric"][tail["step"] == last])
            points = points[(points["step"] > last) | ((points["step"] == last) & ~is_known)]
        with storing(self.path), self.path.open("ab") as file:
            file.truncate(len(self) * POINT.itemsize)
            file.write(points.tobytes())

    def cut(self, steps: int) -> None:
        """Keep the points of the first `steps` steps alone."""
        if (kept := int(np.searchsorted(self.read()["step"], steps))) < len(self):
            os.truncate(self.path, kept * POINT.itemsize)


def is_name(name: object) -> bool:
    """Whether MLflow takes it for a metric's."""
    return isinstance(name, str) and len(name) <= 250 and bool(re.fullmatch(r"\w[\w\-. :]*(/\w[\w\-. :]*)*", name))
