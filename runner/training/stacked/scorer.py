"""Scores all the trials of a cohort together, each on its own split of the data."""

import collections
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from runner.data.stacked import StackedData
from runner.metrics import Metric
from runner.models.base import Model, RowScores, Scores, Stack, Weights
from runner.models.scoring import SLICE_ROWS
from runner.settings import Array


class _Group:
    """The trials at `places`, whose splits have the same lengths.

    Replicates mostly form one group or two, since folds differ by a row. Padding would make them one, but would let
    a trial's rounding depend on its neighbours.
    """

    def __init__(self, model: Model, data: StackedData, seeds: Sequence[int], places: list[int]) -> None:
        self.places = places
        self.stack: Stack = model.stack(data.subset(places), [seeds[k] for k in places])
        self._index = None if len(places) == len(seeds) else data.backend.array(places, "int32")

    def own(self, weights: Weights) -> Weights:
        """Its share of the cohort's weights."""
        if self._index is None:
            return weights
        return {name: values[self._index] for name, values in weights.items()}


class Scorer:
    """A method queues the work of every group on the backend, and only then fetches the results, in one copy."""

    def __init__(self, model: Model, data: StackedData, seeds: Sequence[int]) -> None:
        self._model, self._data = model, data
        by_lengths = collections.defaultdict[tuple[int, int], list[int]](list)
        for k, own in enumerate(data.datasets):
            by_lengths[len(own.rows.val), len(own.rows.test)].append(k)
        self._groups = [_Group(model, data, seeds, places) for places in by_lengths.values()]
        self.test_rows: list[dict[str, Array]] = [{} for _ in seeds]  # each trial's, after `final_scores`

    def pause_with(self, pause: Callable[[], None]) -> None:
        """Have long scoring call `pause` often."""
        for group in self._groups:
            group.stack.pause = pause

    def scores(self, weights: Weights, split: str, ranking: Metric) -> Scores:
        """The cheap scores on the split "val" or "test", and the one that ranks."""
        queued = {}
        for group in self._groups:
            own = group.own(weights)
            for name, values in group.stack.scores(own, split).items():
                queued[group, name] = values
            if ranking.when == "ranking":
                queued[group, "outputs"] = group.stack.outputs(own, split)

        found = self._blank()
        for (group, name), values in self._data.backend.host_all(queued).items():
            if name == "outputs":
                for places, rows in self._row_scores(group, split, values):
                    found[f"{split}/{ranking.name}"][places] = rows[ranking.name].mean(axis=1)
            else:
                found[f"{split}/{name}"][group.places] = values
        return dict(found)

    def final_scores(self, weights: Weights, splits: Sequence[str]) -> Scores:
        """Every score, the costly ones too."""
        queued = {}
        for group in self._groups:
            own = group.own(weights)
            for split in splits:
                queued[group, split] = group.stack.outputs(own, split)

        found = self._blank()
        for (group, split), outputs in self._data.backend.host_all(queued).items():
            for places, rows in self._row_scores(group, split, outputs):
                self._note(found, places, {f"{split}/{name}": values for name, values in rows.items()})
        for group in self._groups:
            self._note(found, group.places, group.stack.end_scores(group.own(weights), splits))
        return dict(found)

    def _row_scores(self, group: _Group, split: str, outputs: Array) -> Iterator[tuple[list[int], RowScores]]:
        """The places of some of the group's trials, with their row scores, until all have had their turn."""
        splits = group.stack.data.splits(split)
        count = max(SLICE_ROWS // outputs.shape[1], 1)
        for first in range(0, len(splits), count):
            some = slice(first, first + count)
            yield group.places[some], self._model.row_scores(outputs[some], splits[some])

    def _note(self, found: Scores, places: list[int], rows: RowScores) -> None:
        """Put the means of the rows in `found`, and keep the test rows."""
        for name, values in rows.items():
            found[name][places] = np.ascontiguousarray(values).mean(axis=1)
            if name.startswith("test/"):
                for k, own in zip(places, values, strict=True):
                    self.test_rows[k][name] = own.astype(np.float32)  # as a run stores them

    def _blank(self) -> Scores:
        return collections.defaultdict(lambda: np.empty(len(self.test_rows)))
