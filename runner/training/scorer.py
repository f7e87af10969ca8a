"""Scores the trials of a cohort, each on its own split of the data."""

import collections
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from runner.backends.base import Backend
from runner.data.base import Dataset
from runner.metrics import Metric
from runner.models.base import Model, Scores, Stack, Weights
from runner.settings import Array


class Scorer:
    def __init__(self, model: Model, backend: Backend, datasets: Sequence[Dataset], seeds: Sequence[int]) -> None:
        places = collections.defaultdict[Dataset, list[int]](list)
        for k, data in enumerate(datasets):
            places[data].append(k)
        self._stacks = [(model.stack(backend, data, [seeds[k] for k in ks]), ks) for data, ks in places.items()]
        self._indices = [backend.array(ks, "int32") for ks in places.values()]
        self.test_rows: list[dict[str, Array]] = [{} for _ in seeds]  # each trial's, after `final_scores`

    def pause_with(self, pause: Callable[[], None]) -> None:
        for stack, _ in self._stacks:
            stack.pause = pause

    def scores(self, weights: Weights, split: str, ranking: Metric) -> Scores:
        """The cheap scores on the split "val" or "test", and the one that ranks."""
        found = self._blank()
        for stack, places, own in self._each(weights):
            rows = getattr(stack.data, split)
            for name, values in stack.scores(own, rows).items():
                found[f"{split}/{name}"][places] = values
            if ranking.when == "ranking":
                name = f"{split}/{ranking.name}"
                found[name][places] = stack.rows(own, {split: rows})[name].mean(axis=1)
        return dict(found)

    def final_scores(self, weights: Weights, splits: Sequence[str]) -> Scores:
        """Every score, the costly ones too."""
        found = self._blank()
        for stack, places, own in self._each(weights):
            for name, values in stack.rows(own, {split: getattr(stack.data, split) for split in splits}).items():
                found[name][places] = [row.mean() for row in values]
                for k, row in zip(places, values, strict=True) if name.startswith("test/") else ():
                    self.test_rows[k][name] = row
        return dict(found)

    def _blank(self) -> Scores:
        return collections.defaultdict(lambda: np.empty(len(self.test_rows)))

    def _each(self, weights: Weights) -> Iterator[tuple[Stack, list[int], Weights]]:
        for (stack, places), index in zip(self._stacks, self._indices, strict=True):
            is_all = len(self._stacks) == 1
            yield stack, places, weights if is_all else {name: values[index] for name, values in weights.items()}
