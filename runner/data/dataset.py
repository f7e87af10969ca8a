"""A source's rows, held once, and splits of them, which hold only row numbers and a scaling."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from runner.data.checks import check_split, repeated_share
from runner.data.encoding import Encoding
from runner.data.messages import joined
from runner.data.raw import Raw
from runner.data.schema import BLOCK_ROWS
from runner.data.splits import Rows
from runner.settings import Array


class SharedRows:
    """What a source read, taken as far towards a model's inputs as is the same for every split."""

    def __init__(self, raw: Raw, *, binarize: bool) -> None:
        self.raw = raw
        self.encoding = replace(raw.encoding, binarize=binarize)
        self.fingerprint = self._fingerprint()  # SHA-256 of the raw values

    @cached_property
    def inputs(self) -> Array:
        """(rows, features) float32: divided by the full scale, and cut at one half if asked. A gap is still NaN."""
        if self.encoding.full_scale == 1 and not self.encoding.binarize:
            return np.ascontiguousarray(self.raw.x, np.float32)  # a table's own array, not a copy
        x = np.array(self.raw.x, np.float32, order="C")
        gaps = np.isnan(x)
        x[gaps] = 0
        self.encoding.scale(x)
        x[gaps] = np.nan
        return x

    @cached_property
    def targets(self) -> Array:
        """(rows,) float64: class indices, numbers, or zeros without a target."""
        if self.raw.y is None:
            return np.zeros(len(self.raw.x))
        return self.raw.y.astype(np.float64)

    @cached_property
    def has_gaps(self) -> Array:
        """For each feature, whether some row lacks it."""
        return np.asarray(np.isnan(self.raw.x.min(axis=0)))

    @cached_property
    def repeated_share(self) -> float:
        return repeated_share(self.raw)

    def _fingerprint(self) -> str:
        raw = self.raw
        digest = hashlib.sha256(np.ascontiguousarray(raw.x).data)
        digest.update(self.targets.data)
        digest.update(repr((raw.x.shape, raw.test_rows, raw.encoding.classes)).encode())
        for column in raw.encoding.columns or ():  # not their names, which a copy may spell differently
            digest.update(repr((column["categories"], column["offset"])).encode())
        for values in (raw.groups, raw.times):
            if values is not None:
                digest.update(values.tobytes())
        return digest.hexdigest()


class Scaling(NamedTuple):
    """A model's input is (shared input − mean) / std, or `fill` at a gap. Each is (features,) float32."""

    mean: Array
    std: Array
    fill: Array


@dataclass(frozen=True, eq=False)
class Split:
    """Some rows of a data set. `x` and `y` are made anew at each access, so that no split keeps a copy."""

    data: "Dataset" = field(repr=False)
    rows: Array  # their numbers in the source

    @property
    def x(self) -> Array:
        """(rows, features) float32."""
        shared, scaling = self.data.shared, self.data.scaling
        x: Array = shared.inputs.take(self.rows, axis=0)
        if self.data.encoding.mean is not None:
            x -= scaling.mean
            x /= scaling.std
        if shared.has_gaps.any():
            np.copyto(x, scaling.fill, where=np.isnan(x))
        return x

    @property
    def y(self) -> Array:
        """(rows, 1) float32: class indices, standardised targets, or zeros without a target."""
        encoding = self.data.encoding
        targets = (self.data.shared.targets.take(self.rows) - encoding.target_mean) / encoding.target_std
        return np.asarray(targets[:, None], np.float32)

    @property
    def labels(self) -> Array:
        """(rows,): each row's class, as an index."""
        return np.asarray(self.data.shared.targets.take(self.rows), np.intp)

    @property
    def class_counts(self) -> Array:
        return np.bincount(self.labels, minlength=len(self.data.encoding.classes or ()))

    def part(self, which: slice) -> "Split":
        return Split(self.data, self.rows[which])

    def blocks(self, size: int) -> Iterator["Split"]:
        for start in range(0, len(self.rows), size):
            yield self.part(slice(start, start + size))


@dataclass(frozen=True, eq=False)
class Dataset:
    """One way to split a source, with the encoding that was fitted to its training rows."""

    shared: SharedRows = field(repr=False)
    rows: Rows
    encoding: Encoding

    @property
    def train(self) -> Split:
        return Split(self, self.rows.train)

    @property
    def val(self) -> Split:
        return Split(self, self.rows.val)

    @property
    def test(self) -> Split:
        return Split(self, self.rows.test)

    @property
    def raw(self) -> Raw:
        return self.shared.raw

    @property
    def fingerprint(self) -> str:
        return self.shared.fingerprint

    @property
    def has_target(self) -> bool:
        return self.raw.y is not None

    @property
    def units(self) -> Array:
        """For each test row, the number of its group or else of itself: what an interval counts as independent."""
        if self.raw.groups is None:
            return self.rows.test
        return np.asarray(self.raw.groups[self.rows.test])

    @cached_property
    def scaling(self) -> Scaling:
        encoding = self.encoding
        mean = np.zeros(encoding.features, np.float32)
        std = np.ones(encoding.features, np.float32)
        if encoding.mean is not None:
            mean[:] = encoding.mean
            std[:] = encoding.std
        gaps = np.where(self.shared.has_gaps, np.nan, 0).astype(np.float32)
        return Scaling(mean, std, fill=encoding.scale(encoding.fill(gaps[None]))[0])

    @cached_property
    def warnings(self) -> tuple[str, ...]:
        """Why a score may mean nothing. The split is checked only when this is first asked for."""
        if not self.encoding.features:
            return self.raw.warnings
        return *self.raw.warnings, *check_split(self.raw, self.rows)

    @cached_property
    def feature_means(self) -> Array:
        return np.asarray(self.train.x.mean(axis=0, dtype=np.float64))

    @cached_property
    def extremes(self) -> tuple[float, float]:
        """The least and the greatest input."""
        found = []
        for block in Split(self, np.concatenate(self.rows)).blocks(BLOCK_ROWS):
            x = block.x
            found += [float(x.min()), float(x.max())]
        return min(found), max(found)

    def describe(self) -> str:
        train, val, test = map(len, self.rows)
        rows = f"{train:,} train, {val:,} validation and {test:,} test rows"
        if not self.encoding.features:
            return f"{rows}, which your function loads" if len(self.raw.x) else ""
        classes = self.encoding.classes
        if classes:
            task = f"classification ({len(classes)} classes)"
        elif self.has_target:
            task = "regression"
        else:
            task = "no target"
        lines = [f"{rows}; {self.encoding.features} features; {task}", *self.raw.notes]
        if classes and self.encoding.columns:
            counts = [split.class_counts for split in (self.train, self.val, self.test)]
            shares = [f"{label!r} {a:,}/{b:,}/{c:,}" for label, a, b, c in zip(classes, *counts, strict=True)]
            lines.insert(2, f"classes (train/validation/test rows): {joined(shares)}")
        return "\n  ".join(lines)
