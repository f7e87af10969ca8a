"""The batches of a cohort: each trial goes through its own training rows, in its own order."""

from collections.abc import Iterator, Sequence

import numpy as np

from runner.backends.base import Purpose
from runner.backends.noise import permutation
from runner.data.stacked import Batch, StackedData
from runner.settings import Array


class Batches:
    """An epoch is one shuffle of the training rows, which the seed and the epoch's number decide."""

    def __init__(self, data: StackedData, seeds: Sequence[int], batch_size: int) -> None:
        self._data, self._seeds, self._batch_size = data, seeds, batch_size
        self._rows = len(data.datasets[0].rows.train)  # the same in every trial
        self._per_epoch = -(-self._rows // batch_size)
        self._epochs = range(0)  # those that `_order` holds

    def of(self, steps: range) -> Iterator[Batch]:
        """The batch of each step. Their order goes to the backend before the first."""
        epochs = range(steps[0] // self._per_epoch, steps[-1] // self._per_epoch + 1)
        if epochs != self._epochs:
            self._order, self._epochs = self._shuffled(epochs), epochs
        for step in steps:
            epoch, number = divmod(step, self._per_epoch)
            first = number * self._batch_size
            rows = min(self._batch_size, self._rows - first)
            yield self._data.batch(self._order, (epoch - epochs.start) * self._rows + first, rows)

    def _shuffled(self, epochs: range) -> Array:
        """(K, epochs × rows) on the backend: each trial's row numbers for these epochs, end to end."""
        order = np.empty((len(self._seeds), len(epochs), self._rows), np.int32)
        for place, epoch in enumerate(epochs):
            shuffles = {seed: permutation(seed, Purpose.ORDER.stream(), epoch, self._rows) for seed in set(self._seeds)}
            for k, (seed, data) in enumerate(zip(self._seeds, self._data.datasets, strict=True)):
                order[k, place] = data.rows.train.take(shuffles[seed])
        return self._data.backend.array(order.reshape(len(order), -1), "int32")
