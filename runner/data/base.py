"""Reading a source, splitting it and fitting its scaling. What was read is cached, and serves all its splits."""

import functools
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, fields, replace
from typing import NamedTuple

from runner.data.dataset import Dataset, SharedRows, Split
from runner.data.raw import Raw
from runner.data.splits import Splitter

__all__ = ["Dataset", "Raw", "Source", "Split"]

READ_BYTES = 1 << 29  # to keep of what sources read
SPLIT_BYTES = 1 << 27  # to keep of the row numbers of one source's splits
MOST_CACHED = 256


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
        kind: type = type(self)
        return kind, *(getattr(self, name) for name in _reading_fields(kind))

    def load(self) -> Dataset:
        """The data set, shared with other callers: do not write to it."""
        return self._reading(self._version(), self.read).split(self)

    def require_answers(self) -> None:
        """Raise `InputError` if the user must first choose between readings that give different scores."""

    def contents(self) -> "Contents":
        """What it reads, for `adopt` in another process."""
        version = self._version()
        return Contents(version, self._reading(version, self.read).shared.raw)

    def adopt(self, contents: "Contents") -> None:
        """Take what another process read, and spare this one the readers' time and memory while the files last."""
        self._reading(contents.version, lambda: contents.raw)

    def _version(self) -> Hashable:
        return self.reading(), tuple(map(_stamp, self.files()))

    def _reading(self, version: Hashable, read: Callable[[], Raw]) -> "_Reading":
        if (reading := _READINGS.get(version)) is None:
            reading = _new_reading(read(), binarize=self.binarize)
            reading = _READINGS.setdefault(version, reading)  # another thread may have been quicker
            _forget_oldest()
        return reading


class Contents(NamedTuple):
    version: Hashable  # the settings and the state of the files, when they were read
    raw: Raw


class _Reading(NamedTuple):
    shared: SharedRows
    split: Callable[[Source], Dataset]


_READINGS: dict[Hashable, _Reading] = {}  # by version, oldest first


def _forget_oldest() -> None:
    """Keep the latest readings that fit in READ_BYTES, and two whatever their size."""
    size = 0
    for count, (version, reading) in enumerate(reversed(_READINGS.copy().items())):
        size += 4 * reading.shared.raw.x.size
        if count >= MOST_CACHED or (count >= 2 and size > READ_BYTES):
            _READINGS.pop(version, None)


@functools.cache
def _reading_fields(kind: type) -> list[str]:
    splitting = {each.name for each in fields(Splitter)}
    return [each.name for each in fields(kind) if each.name not in splitting]


def _stamp(path: str | os.PathLike[str]) -> Hashable:
    try:
        status = os.stat(path)  # noqa: PTH116 - making a Path would cost more than the rest of a hit
    except (OSError, ValueError):
        return None
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino


def _new_reading(raw: Raw, *, binarize: bool) -> _Reading:
    shared = SharedRows(raw, binarize=binarize)
    if binarize:
        _ = shared.inputs  # which refuses values that cannot be cut at one half
    splits = min(max(SPLIT_BYTES // (8 * len(raw.x) + 1), 2), MOST_CACHED)
    return _Reading(shared, functools.lru_cache(splits)(lambda source: _split(source, shared)))


def _split(source: Source, shared: SharedRows) -> Dataset:
    raw, encoding = shared.raw, shared.encoding
    labels = raw.y if encoding.classes else None
    rows = source.divide(len(raw.x), raw.test_rows, labels, raw.groups, raw.times)
    encoding = encoding.with_fills(raw.x, rows.train)
    if source.standardize:
        encoding = encoding.standardized(raw.x, rows.train)
    if raw.y is not None and encoding.classes is None:
        known = shared.targets[rows.train]
        encoding = replace(encoding, target_mean=float(known.mean()), target_std=float(known.std()) or 1.0)
    return Dataset(shared, rows, encoding)
