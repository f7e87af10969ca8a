"""Which rows train, which validate and which test."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from runner import backends
from runner.backends.base import Purpose
from runner.settings import Array, BelowOne, InputError, Settings, Whole

SHUFFLE, FOLDS, VALIDATION = (Purpose.SPLIT.stream(part) for part in range(3))


class Rows(NamedTuple):
    """Row numbers, counted from 0."""

    train: Array
    val: Array
    test: Array


@dataclass(frozen=True, kw_only=True)
class Splitter(Settings):
    """The test share is used only if a source has no test rows of its own. Both shares are of the rows being split.

    Replicate r tests on fold r % k of a k-fold split, where k is 1 / test_fraction, and every k replicates the rows
    are shuffled anew. Its validation rows are drawn afresh from the other folds.
    """

    val_fraction: BelowOne = 0.15
    test_fraction: BelowOne = 0.2
    split_seed: Whole = 0
    stratify: bool = False
    replicate: Whole | None = None
    all_rows: bool = False

    @property
    def folds(self) -> int:
        return max(round(1 / self.test_fraction), 2) if self.test_fraction else 2

    def split(self, rows: int, given_test_rows: int) -> tuple[Array, Array, Array]:
        """The row numbers of a plain random split, which heeds no classes, groups, order or replicate."""
        pool = rows - given_test_rows
        order = backends.noise.permutation(self.split_seed, SHUFFLE, 0, pool)
        held_out = 0 if given_test_rows else round(self.test_fraction * pool)
        test, val, train = np.split(order, [held_out, held_out + round(self.val_fraction * pool)])
        return train, val, np.arange(pool, rows) if given_test_rows else test

    def divide(
        self, rows: int, given_test_rows: int, labels: Array | None, groups: Array | None, times: Array | None
    ) -> Rows:
        """Split rows that may each have a class, a group or a time. The last `given_test_rows` are for testing."""
        pool = rows - given_test_rows
        has_test = given_test_rows > 0
        if labels is None or not (self.stratify or self.replicate is not None):
            labels = np.zeros(rows, np.intp)
        labels = labels[:pool].astype(np.intp)
        if times is not None:
            train, val, test = self._by_time(times[:pool], has_test)
        elif groups is not None:
            train, val, test = self._by_group(groups[:pool], labels, has_test)
        elif self.replicate is not None or labels.any():
            train, val, test = self._by_class(labels, has_test)
        else:
            train, val, test = self.split(rows, given_test_rows)
        if has_test:
            test = np.arange(pool, rows)
        if not (len(train) and len(val) and len(test)):
            whole = "" if groups is None and times is None else ", and rows of one group or time stay together"
            raise InputError(
                f"data.val_fraction={self.val_fraction} and data.test_fraction={self.test_fraction} split {rows} rows "
                f"into {len(train)} for training, {len(val)} for validation and {len(test)} for testing; "
                f"each needs one{whole}"
            )
        return Rows(np.arange(rows) if self.all_rows else train, val, test)

    def _by_class(self, labels: Array, has_test: bool) -> Rows:
        pool = len(labels)
        val_rows = round(self.val_fraction * pool)
        if self.replicate is None:
            order = backends.noise.permutation(self.split_seed, SHUFFLE, 0, pool)
            test, rest = _draw(order, labels, 0 if has_test else round(self.test_fraction * pool), spare=2)
        else:
            repeat, fold = divmod(self.replicate, self.folds)
            order = backends.noise.permutation(self.split_seed, FOLDS, repeat, pool)
            by_class = order[np.argsort(labels[order], kind="stable")]
            test = by_class[:0] if has_test else by_class[fold :: self.folds]
            order = backends.noise.permutation(self.split_seed, VALIDATION, self.replicate, pool)
            rest = order[~np.isin(order, test)]
            is_short_fold = pool % self.folds > 0 and len(test) == pool // self.folds
            if is_short_fold and not has_test:
                val_rows += 1  # validation takes the odd row, so that an epoch has one length
        val, train = _draw(rest, labels, val_rows, spare=1)
        return Rows(train, val, test)

    def _by_group(self, groups: Array, labels: Array, has_test: bool) -> Rows:
        """Groups are split as rows are. Each counts as one row of its rarest class."""
        groups = np.unique(groups, return_inverse=True)[1]
        rarity = np.argsort(np.argsort(-np.bincount(labels), kind="stable"))
        rarest = np.zeros(groups.max() + 1, np.intp)
        np.maximum.at(rarest, groups, rarity[labels])
        return Rows(*(np.flatnonzero(np.isin(groups, chosen)) for chosen in self._by_class(rarest, has_test)))

    def _by_time(self, times: Array, has_test: bool) -> Rows:
        """Train, then validate, then test. A replicate slides the first two back by up to half the validation rows."""
        order = np.argsort(times, kind="stable")
        edges = np.append(np.unique(times[order], return_index=True)[1], len(times))  # where a tie is not cut

        def edge(position: float, below: int) -> int:
            inner = edges[(edges > 0) & (edges < below)]
            return int(inner[np.abs(inner - position).argmin()]) if len(inner) else 0

        val_rows = self.val_fraction * len(times)
        test_start = len(times) if has_test else edge((1 - self.test_fraction) * len(times), len(times))

        def validation(slide: float) -> tuple[int, int]:
            end = edge(test_start - slide * val_rows / 2, test_start + 1)
            return edge(end - val_rows, end), end

        start, end = validation(0)
        train_rows = start
        if self.replicate is not None:
            start, end = validation(float(backends.noise.uniforms(self.split_seed, VALIDATION, self.replicate, 1)[0]))
            train_rows = validation(1)[0]
        return Rows(order[start - train_rows : start], order[start:end], order[test_start:])


def _draw(rows: Array, labels: Array, count: int, spare: int) -> tuple[Array, Array]:
    """`count` of the shuffled `rows`, shared among the classes by Sainte-Laguë's method, and the other rows.

    Each class leaves `spare` rows for the splits that are drawn later, and gives at least one if it has more.
    """
    labels = labels[rows]
    sizes = np.bincount(labels)
    rank = np.empty(len(rows), np.intp)  # within its class
    rank[np.argsort(labels, kind="stable")] = np.arange(len(rows)) - np.repeat(sizes.cumsum() - sizes, sizes)
    turn = (rank + 0.5) / sizes[labels]
    turn[rank == 0] = 0
    turn[rank >= sizes[labels] - spare] += 1  # after every other row
    drawn = np.zeros(len(rows), bool)
    drawn[np.argsort(turn, kind="stable")[:count]] = True
    return rows[drawn], rows[~drawn]
