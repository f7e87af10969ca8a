"""Reading a source, splitting it and scaling it. What was read is cached apart from its splits."""

import functools
import hashlib
import os
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field, fields, replace
from typing import Any, NamedTuple, TypeVar

import numpy as np

from runner.data.checks import check_split
from runner.data.encoding import Encoding
from runner.data.messages import joined
from runner.data.raw import Raw
from runner.data.splits import Rows, Splitter
from runner.settings import Array

CACHE_BYTES = 1 << 29  # for what was read, and as much again for its splits
T = TypeVar("T")
Reader = Callable[["Source", Hashable], T]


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
    notes: tuple[str, ...]
    rows: Rows  # each split's row numbers in the source
    units: Array  # for each test row, the number of its group or else of itself: what an interval counts as independent
    raw: Raw = field(repr=False)

    @functools.cached_property
    def warnings(self) -> tuple[str, ...]:
        """Why a score may mean nothing. The split is checked only when this is first asked for."""
        return *self.raw.warnings, *(check_split(self.raw, self.rows) if self.encoding.features else ())

    @functools.cached_property
    def feature_means(self) -> Array:
        return np.asarray(self.train.x.mean(axis=0, dtype=np.float64))

    @functools.cached_property
    def extremes(self) -> tuple[float, float]:
        splits = self.train, self.val, self.test
        return min(float(split.x.min()) for split in splits), max(float(split.x.max()) for split in splits)

    def describe(self) -> str:
        rows = f"{len(self.train.x):,} train, {len(self.val.x):,} validation and {len(self.test.x):,} test rows"
        if not self.encoding.features:
            return f"{rows}, which your function loads" if len(self.raw.x) else "your function's own"
        classes = self.encoding.classes
        task = (
            f"classification ({len(classes)} classes)" if classes else "regression" if self.has_target else "no target"
        )
        lines = [f"{rows}; {self.encoding.features} features; {task}", *self.notes]
        if classes and self.encoding.columns:
            splits = self.train, self.val, self.test
            counts = [np.bincount(split.y[:, 0].astype(np.intp), minlength=len(classes)) for split in splits]
            shares = [f"{label!r} {a:,}/{b:,}/{c:,}" for label, a, b, c in zip(classes, *counts, strict=True)]
            lines.insert(2, f"classes (train/validation/test rows): {joined(shares)}")
        return "\n  ".join(lines)


@dataclass(frozen=True, kw_only=True)
class Source(Splitter, ABC):
    """Where data comes from. A subclass writes `read`, whose result serves every split.

    Gaps are filled, and scaling is fitted, from the training rows alone.
    """

    binarize: bool = False
    standardize: bool = True

    @abstractmethod
    def read(self) -> Raw: ...

    def files(self) -> Iterable[str | os.PathLike[str]]:
        """The paths that `read` depends on. It is called again when one of them changes."""
        return ()

    def reading(self) -> Hashable:
        """The settings that `read` depends on."""
        splitting = {each.name for each in fields(Splitter)}
        return type(self), *(getattr(self, each.name) for each in fields(self) if each.name not in splitting)

    def load(self) -> Dataset:
        """The data set, shared with other callers: do not write to it."""
        return _load(self, tuple(map(_stamp, self.files())))


def _stamp(path: str | os.PathLike[str]) -> Hashable:
    try:
        status = os.stat(path)  # noqa: PTH116 - making a Path would cost more than the rest of a hit
    except (OSError, ValueError):
        return None
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino


def _cached(key: Callable[[Source], Hashable], size: Callable[[Any], int]) -> Callable[[Reader[T]], Reader[T]]:
    """Keep the latest results, up to `CACHE_BYTES`: two whatever their size, and never more than 64."""

    def decorate(read: Reader[T]) -> Reader[T]:
        kept, lock = dict[Hashable, T](), threading.Lock()

        def cached(source: Source, stamps: Hashable) -> T:
            with lock:
                if (name := (key(source), stamps)) in kept:
                    return kept.setdefault(name, kept.pop(name))
            value = read(source, stamps)
            with lock:
                kept[name] = value
                while len(kept) > 64 or (len(kept) > 2 and sum(map(size, kept.values())) > CACHE_BYTES):
                    del kept[next(iter(kept))]
            return value

        return cached

    return decorate


@_cached(lambda source: source.reading(), lambda read: read[0].x.nbytes)
def _read(source: Source, stamps: Hashable) -> tuple[Raw, str]:
    """What the source holds, and its fingerprint."""
    raw = source.read()
    y = np.zeros(len(raw.x)) if raw.y is None else raw.y.astype(np.float64)
    digest = hashlib.sha256(np.ascontiguousarray(raw.x).data)
    digest.update(y.tobytes() + repr((raw.x.shape, raw.test_rows, raw.encoding.classes)).encode())
    for column in raw.encoding.columns or ():  # not their names, which a copy may spell differently
        digest.update(repr((column["categories"], column["offset"])).encode())
    for values in (raw.groups, raw.times):
        digest.update(b"" if values is None else values.tobytes())
    return raw, digest.hexdigest()


@_cached(lambda source: source, lambda data: 4 * data.raw.x.size)
def _load(source: Source, stamps: Hashable) -> Dataset:
    raw, fingerprint = _read(source, stamps)
    labels = raw.y if raw.encoding.classes else None
    rows = source.divide(len(raw.x), raw.test_rows, labels, raw.groups, raw.times)
    xs = [raw.x.take(each, axis=0).astype(np.float32, copy=False) for each in rows]
    encoding = replace(raw.encoding, binarize=source.binarize).with_fills(xs[0])
    xs = [encoding.fill(x) for x in xs]
    if source.standardize:
        encoding = encoding.standardized(xs[0])
    y = np.zeros(len(raw.x)) if raw.y is None else raw.y.astype(np.float64)
    if encoding.classes is None and len(y):
        known = y[rows.train]
        encoding = replace(encoding, target_mean=float(known.mean()), target_std=float(known.std()) or 1.0)
    y = ((y - encoding.target_mean) / encoding.target_std).astype(np.float32)
    train, val, test = (Split(encoding.scale(x), y[each, None]) for x, each in zip(xs, rows, strict=True))
    units = rows.test if raw.groups is None else raw.groups[rows.test]
    return Dataset(train, val, test, encoding, raw.y is not None, fingerprint, raw.notes, rows, units, raw)
