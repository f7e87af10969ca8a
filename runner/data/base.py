"""Reading a source, splitting it and scaling it."""

import functools
import hashlib
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from runner.backends.base import Purpose
from runner.backends.noise import permutation
from runner.data.encoding import Encoding
from runner.settings import Array, BelowOne, InputError, Settings, Whole


class Raw(NamedTuple):
    """What a source holds, before splitting and scaling."""

    x: Array  # (rows, features), of any numeric type
    y: Array | None  # (rows,): indices into `encoding.classes`, or numbers
    encoding: Encoding
    test_rows: int = 0  # how many rows at the end the source itself sets aside for testing
    notes: tuple[str, ...] = ()  # what the source understood, for the user to check


class Split(NamedTuple):
    x: Array  # (rows, features) float32
    y: Array  # (rows, 1) float32: class indices, standardised targets, or zeros without a target


@dataclass(frozen=True, eq=False)
class Dataset:
    train: Split
    val: Split
    test: Split
    encoding: Encoding
    has_target: bool
    fingerprint: str  # SHA-256 of the raw values
    notes: tuple[str, ...] = ()

    @functools.cached_property
    def feature_means(self) -> Array:
        return np.asarray(self.train.x.mean(axis=0, dtype=np.float64))

    @functools.cached_property
    def extremes(self) -> tuple[float, float]:
        splits = self.train, self.val, self.test
        return min(float(split.x.min()) for split in splits), max(float(split.x.max()) for split in splits)

    def describe(self) -> str:
        rows = f"{len(self.train.x):,} train, {len(self.val.x):,} validation and {len(self.test.x):,} test rows"
        classes = self.encoding.classes
        task = (
            f"classification ({len(classes)} classes)" if classes else "regression" if self.has_target else "no target"
        )
        return "\n  ".join([f"{rows}; {self.encoding.features} features; {task}", *self.notes])


@dataclass(frozen=True, kw_only=True)
class Source(Settings, ABC):
    """Where data comes from. A subclass writes `read`.

    The test share is used only if the source has no test rows of its own. Both shares are of the rows
    being split. Scaling is fitted on the training rows alone.
    """

    val_fraction: BelowOne = 0.15
    test_fraction: BelowOne = 0.2
    split_seed: Whole = 0
    binarize: bool = False
    standardize: bool = True

    @abstractmethod
    def read(self) -> Raw: ...

    def load(self) -> Dataset:
        """The data set, shared with other callers: do not write to it."""
        return _load(self)

    def split(self, rows: int, given_test_rows: int) -> tuple[Array, Array, Array]:
        """The row numbers of the training, validation and test splits."""
        pool = rows - given_test_rows
        order = permutation(self.split_seed, Purpose.SPLIT.stream(), 0, pool)
        held_out = 0 if given_test_rows else round(self.test_fraction * pool)
        test, val, train = np.split(order, [held_out, held_out + round(self.val_fraction * pool)])
        if given_test_rows:
            test = np.arange(pool, rows)
        if not (len(train) and len(val) and len(test)):
            raise InputError(
                f"data.val_fraction={self.val_fraction} and data.test_fraction={self.test_fraction} split {rows} rows "
                f"into {len(train)} for training, {len(val)} for validation and {len(test)} for testing; each needs one"
            )
        return train, val, test


@functools.lru_cache(maxsize=2)
def _load(source: Source) -> Dataset:
    raw = source.read()
    splits = source.split(len(raw.x), raw.test_rows)
    xs = [raw.x[rows].astype(np.float32, copy=False) for rows in splits]
    encoding = replace(raw.encoding, binarize=source.binarize)
    if source.standardize:
        encoding = encoding.standardized(xs[0])
    y = np.zeros(len(raw.x)) if raw.y is None else raw.y.astype(np.float64)
    if encoding.classes is None:
        known = y[splits[0]]
        encoding = replace(encoding, target_mean=float(known.mean()), target_std=float(known.std()) or 1.0)
    digest = hashlib.sha256(np.ascontiguousarray(raw.x).data)
    digest.update(y.tobytes() + repr((raw.x.shape, raw.test_rows, raw.encoding.classes)).encode())
    for column in encoding.columns or ():  # not their names, which a copy may spell differently
        digest.update(repr((column["categories"], column["offset"])).encode())
    y = ((y - encoding.target_mean) / encoding.target_std).astype(np.float32)
    train, val, test = (Split(encoding.scale(x), y[rows, None]) for x, rows in zip(xs, splits, strict=True))
    return Dataset(train, val, test, encoding, raw.y is not None, digest.hexdigest(), raw.notes)
