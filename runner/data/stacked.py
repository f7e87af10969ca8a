"""The data of K trials on a backend: one copy of the source's rows, and each trial's own split and scaling."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from runner.backends.base import Backend, Examples
from runner.data.dataset import Dataset, Split
from runner.settings import Array

EVAL_ROWS = 512  # scored at a time


class Batch(NamedTuple):
    """The arrays are written over by the next batch of the same size."""

    x: Array  # (K, rows, features)
    y: Array  # (K, rows, 1)

    @property
    def rows(self) -> int:
        return int(self.x.shape[1])


class StackedData:
    """`datasets` holds one for each trial. They are splits of one source, whose rows `uploaded` may already have."""

    def __init__(self, backend: Backend, datasets: Sequence[Dataset], uploaded: Examples | None = None) -> None:
        self.backend, self.datasets = backend, list(datasets)
        source = uploaded or datasets[0].shared
        self._examples = Examples(
            inputs=backend.array(source.inputs, "float32"),
            targets=backend.array(source.targets, "float64"),
            mean=backend.array([data.scaling.mean for data in datasets], "float32"),
            std=backend.array([data.scaling.std for data in datasets], "float32"),
            fill=backend.array([data.scaling.fill for data in datasets], "float32"),
            target_mean=backend.array([data.encoding.target_mean for data in datasets], "float64"),
            target_std=backend.array([data.encoding.target_std for data in datasets], "float64"),
        )
        self._batches: dict[int, Batch] = {}  # by their rows
        self._orders: dict[str, Array] = {}  # by the split's name

    @property
    def target_std(self) -> Array:
        """(K,), on the backend."""
        return self._examples.target_std

    def subset(self, places: Sequence[int]) -> "StackedData":
        """The data of the trials at `places`. The source's rows are not uploaded again."""
        return StackedData(self.backend, [self.datasets[k] for k in places], self._examples)

    def splits(self, name: str) -> list[Split]:
        """Each trial's split "train", "val" or "test"."""
        return [getattr(data, name) for data in self.datasets]

    def batch(self, order: Array, start: int, rows: int) -> Batch:
        """For each trial k, the source's rows `order[k, start : start + rows]`, scaled as its own split has it."""
        if rows not in self._batches:
            trials, features = self._examples.mean.shape
            self._batches[rows] = Batch(self.backend.zeros(trials, rows, features), self.backend.zeros(trials, rows, 1))
        batch = self._batches[rows]
        self.backend.gather(self._examples, order, start, batch.x, batch.y)
        return batch

    def order(self, split: str) -> Array:
        """(K, rows) on the backend: the row numbers of a split, which must have one length in all the trials."""
        if split not in self._orders:
            self._orders[split] = self.backend.array(np.stack([own.rows for own in self.splits(split)]), "int32")
        return self._orders[split]

    def blocks(self, split: str) -> Iterator[Batch]:
        """All the rows of a split, in order."""
        order = self.order(split)
        rows = order.shape[1]
        for start in range(0, rows, EVAL_ROWS):
            yield self.batch(order, start, min(EVAL_ROWS, rows - start))
