"""A model is settings; its `Stack` computes for K trials at once."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar, TypeAlias

from runner.backends.base import Backend, Purpose
from runner.backends.noise import uniforms
from runner.data.base import Dataset, Split
from runner.metrics import Metric
from runner.settings import Array, Settings

Weights: TypeAlias = Mapping[str, Array]  # in a stack, each is (K, rows, columns); the name of a bias ends in "bias"
Scores: TypeAlias = dict[str, Array]  # each is (K,), on the host
RowScores: TypeAlias = dict[str, Array]  # each is (K, rows), on the host, and its mean over the rows is the score

EVAL_ROWS = 512  # scored at a time


def random_matrix(seed: int, layer: int, shape: tuple[int, int], deviation: float) -> Array:
    """Uniform weights with mean 0."""
    unit = uniforms(seed, Purpose.WEIGHTS.stream(layer), 0, shape[0] * shape[1]).reshape(shape)
    return (unit - 0.5) * 12**0.5 * deviation  # type: ignore[no-any-return]


class Workspace:
    """The working memory of K trials."""

    def __init__(self, backend: Backend, seeds: list[int]) -> None:
        self.backend, self.size, self.seeds = backend, len(seeds), backend.array(seeds, "uint64")
        self.pause: Callable[[], None] = lambda: None  # long scoring calls this often; it may raise
        self._buffers: dict[tuple[object, ...], Array] = {}
        self._uploads: dict[int, tuple[Split, Array, Array]] = {}

    def buffer(self, name: object, *shape: int) -> Array:
        """An array of the shape (K, *shape), allocated at first use."""
        try:
            return self._buffers[name, shape]
        except KeyError:
            return self._buffers.setdefault((name, shape), self.backend.zeros(self.size, *shape))

    def product(self, name: object, a: Array, b: Array, *, binary: bool = False) -> Array:
        """a @ b, in the buffer `name`. `binary` promises that `a` holds only zeros and ones."""
        out = self.buffer(name, a.shape[1], b.shape[2])
        (self.backend.binary_matmul if binary else self.backend.matmul)(a, b, out)
        return out

    def blocks(self, split: Split) -> Iterator[tuple[int, Array, Array]]:
        """(first row, x, y) for each block of the split, with x and y as one slice shared by all trials."""
        if id(split) not in self._uploads:  # it holds the split too, so that the id stays its own
            self._uploads[id(split)] = split, self.backend.array(split.x[None]), self.backend.array(split.y[None])
        _, x, y = self._uploads[id(split)]
        for start in range(0, len(split.x), EVAL_ROWS):
            yield start, x[:, start : start + EVAL_ROWS], y[:, start : start + EVAL_ROWS]


class Stack(Workspace, ABC):
    """A model's computations. `state` is whatever it carries from step to step; that is checkpointed."""

    def __init__(self, backend: Backend, data: Dataset | Sequence[Dataset], seeds: list[int]) -> None:
        """A stack that only trains may have a split of the data for each trial. One that scores has one for all."""
        super().__init__(backend, seeds)
        self.datasets = [data] * len(seeds) if isinstance(data, Dataset) else list(data)
        self.data, self.state = self.datasets[0], dict[str, Array]()

    @abstractmethod
    def gradients(self, weights: Weights, x: Array, y: Array, step: int, out: Weights, loss: Array) -> None:
        """Write the gradients for the batch (K, rows, ·), averaged over its rows, to `out` and its loss to `loss`."""

    @abstractmethod
    def scores(self, weights: Weights, split: Split) -> Scores:
        """The scores that are cheap enough for every evaluation."""

    @abstractmethod
    def rows(self, weights: Weights, splits: Mapping[str, Split]) -> RowScores:
        """Every metric on each of `splits`, under its full name. What is no score of rows has one column."""

    def follow(self, copy: Weights) -> None:
        """Where `gradients` has just changed the form of the weights, change that of an optimizer's `copy` too."""

    def plain(self, weights: Weights) -> Weights:
        """The weights to score and save, where a model trains them in another form."""
        return weights


@dataclass(frozen=True, kw_only=True)
class Model(Settings, ABC):
    kind: ClassVar[str]

    @abstractmethod
    def shapes(self, data: Dataset) -> dict[str, tuple[int, int]]:
        """Each parameter's shape. Raises `InputError` for data that the model cannot use."""

    @abstractmethod
    def initial(self, data: Dataset, seed: int) -> dict[str, Array]:
        """One trial's first weights."""

    @abstractmethod
    def stack(self, backend: Backend, data: Dataset | Sequence[Dataset], seeds: list[int]) -> Stack: ...

    @abstractmethod
    def metrics(self, data: Dataset) -> tuple[Metric, ...]:
        """What can rank trials, most telling first."""

    def scoring_values(self, data: Dataset) -> int:
        """At most how many numbers, of eight bytes, scoring one trial holds at once."""
        shapes, rows = self.shapes(data).values(), len(data.val.x) + len(data.test.x)
        return EVAL_ROWS * sum(r + c for r, c in shapes if r > 1) + rows * (12 + 3 * len(data.encoding.classes or ()))

    @abstractmethod
    def baseline(self, data: Dataset, split: Split) -> dict[str, float]:
        """The scores of the trivial model, which a trained one must beat to have learnt anything."""

    def doubts(self, scores: Mapping[str, float]) -> list[str]:
        """Reasons not to trust one trial's final scores."""
        return []
