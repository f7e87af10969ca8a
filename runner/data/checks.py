"""Why the scores of one split may mean nothing."""

from collections.abc import Iterator

import numpy as np

from runner import backends
from runner.data.messages import listed
from runner.data.raw import Raw
from runner.data.schema import BLOCK_ROWS, width
from runner.data.splits import SHUFFLE, Rows, Splitter
from runner.settings import Array

FEWEST_ROWS = 20
WORDS = ("training", "validation", "test")


def check_split(raw: Raw, rows: Rows) -> Iterator[str]:
    if len(rows.train) == len(raw.x):
        yield "data.all_rows trains on the validation and test rows too, so these scores are not held out"
        return
    if repeats := _repeats(raw, rows.train, rows.test):
        remedy = ". Add data.repeats=drop, or name what they share in data.group" if raw.encoding.columns else ""
        yield f"{repeats:,} of the {len(rows.test):,} test rows also occur in training, which rewards memory{remedy}"
    for word, each in zip(WORDS, rows, strict=True):
        if raw.y is not None and (classes := raw.encoding.classes):
            counts = np.bincount(raw.y[each].astype(np.intp), minlength=len(classes))
            if lacking := [classes[code] for code in np.flatnonzero(counts == 0)]:
                yield f"no {word} row has the class {listed(lacking)}"
    if small := [
        f"{len(each)} {word}" for word, each in zip(WORDS[1:], rows[1:], strict=True) if len(each) < FEWEST_ROWS
    ]:
        yield f"{' and '.join(small)} rows are too few to score on: one row can decide the result"


def repeated_share(raw: Raw) -> float:
    """Of the test rows of a typical split, the share that are copies of training rows."""
    train, val, test = Splitter().split(len(raw.x), raw.test_rows)
    return _repeats(raw, np.append(train, val), test) / max(len(test), 1)


def without_repeats(raw: Raw) -> Raw:
    """Of rows that are the same in all that was read, the last stays, and so does every row of a test file."""
    columns = [_keys(raw.x), *(each for each in (raw.y, raw.groups, raw.times) if each is not None)]
    is_kept = np.zeros(len(raw.x), bool)
    is_kept[::-1][np.unique(np.rec.fromarrays(columns)[::-1], return_index=True)[1]] = True
    is_kept[len(raw.x) - raw.test_rows :] = True
    y, groups, times = (None if each is None else each[is_kept] for each in (raw.y, raw.groups, raw.times))
    notes = *raw.notes, f"dropped {np.sum(~is_kept):,} row(s) that repeat another"
    return raw._replace(x=raw.x[is_kept], y=y, groups=groups, times=times, notes=notes)


def _repeats(raw: Raw, train: Array, test: Array) -> int:
    """How many test rows are copies, if they share their target too and are more than chance explains. Otherwise 0.

    A table of a few categories repeats itself by chance, and that is no fault: so would new rows.
    """

    def count(keys: Array) -> int:
        return int(np.isin(keys[test], keys[train]).sum())

    repeats = count(keys := _keys(raw.x))
    if repeats <= 0.03 * len(test):  # so few can hardly move a score
        return 0
    if raw.y is not None:
        order = np.argsort(keys, kind="stable")
        differs, is_twin = np.diff(raw.y[order].astype(float)) != 0, np.diff(keys[order]) == 0
        shares = np.unique(raw.y, return_counts=True)[1] / len(raw.y)
        if differs[is_twin].mean() > 0.03 * (1 - shares @ shares):  # against how often any two rows differ
            return 0
    widths = [width(column) for column in raw.encoding.columns or ()] or [1] * raw.x.shape[1]
    shuffled = np.zeros(len(raw.x), np.uint64)
    for index, block in enumerate(np.split(raw.x, np.cumsum(widths[:-1], dtype=int), axis=1)):
        shuffled += _keys(block, index)[backends.noise.permutation(0, SHUFFLE, index, len(raw.x))]
    by_chance = count(shuffled)
    return repeats if repeats > 3 * by_chance + (8 if by_chance else 1) else 0


def _keys(x: Array, seed: int = 0) -> Array:
    """A 64-bit hash of each row."""
    weights = np.random.default_rng(seed).integers(2**63, size=x.shape[1], dtype=np.uint64)
    blocks = (x[start : start + BLOCK_ROWS].astype(np.float32) for start in range(0, len(x), BLOCK_ROWS))
    return np.concatenate([block.view(np.uint32) @ weights for block in blocks])
