"""A kind of model is three classes: `Model` holds its settings, `Stack` trains K trials, `Trained` is one result."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, TypeAlias

import numpy as np

from runner import backends
from runner.backends.base import Backend, Noise, Purpose
from runner.data.dataset import Dataset, Split
from runner.data.encoding import Encoding
from runner.data.stacked import StackedData
from runner.metrics import Metric
from runner.settings import Array, Settings

Weights: TypeAlias = Mapping[str, Array]  # in a stack, each is (K, rows, columns); the name of a bias ends in "bias"
Scores: TypeAlias = dict[str, Array]  # each is (K,)
RowScores: TypeAlias = dict[str, Array]  # each is (K, rows), on the host, and its mean over the rows is the score

KINDS: dict[str, type["Model"]] = {}  # every subclass of `Model` that has been defined with a `kind` of its own


def random_matrix(seed: int, layer: int, shape: tuple[int, int], deviation: float) -> Array:
    """Uniform weights with mean 0."""
    unit = backends.noise.uniforms(seed, Purpose.WEIGHTS.stream(layer), 0, shape[0] * shape[1]).reshape(shape)
    return (unit - 0.5) * 12**0.5 * deviation  # type: ignore[no-any-return]


class Workspace:
    """The working memory and the random numbers of K trials."""

    def __init__(self, backend: Backend, seeds: Sequence[int]) -> None:
        self.backend = backend
        self.size = len(seeds)
        self.seeds = backend.array(seeds, "uint64")
        self.pause: Callable[[], None] = lambda: None  # long scoring calls this often; it may raise
        self._buffers: dict[tuple[object, ...], Array] = {}

    def buffer(self, name: object, *shape: int) -> Array:
        """An array of the shape (K, *shape), allocated at first use."""
        try:
            return self._buffers[name, shape]
        except KeyError:
            return self._buffers.setdefault((name, shape), self.backend.zeros(self.size, *shape))

    def product(self, name: object, a: Array, b: Array, *, binary: bool = False) -> Array:
        """a @ b, in the buffer `name`. `binary` promises that `a` holds only zeros and ones."""
        out = self.buffer(name, a.shape[1], b.shape[2])
        if binary:
            self.backend.binary_matmul(a, b, out)
        else:
            self.backend.matmul(a, b, out)
        return out

    def noise(self, purpose: Purpose, part: int, step: int) -> Noise:
        return Noise(self.seeds, purpose.stream(part), step)


class Stack(Workspace, ABC):
    """A model's computations for K trials, each on its own split of the data.

    A split is named "val" or "test". In a stack that scores, it has the same length in every trial.
    """

    def __init__(self, data: StackedData, seeds: Sequence[int]) -> None:
        super().__init__(data.backend, seeds)
        self.data = data
        self.state: dict[str, Array] = {}  # whatever it carries from step to step; that is checkpointed

    @abstractmethod
    def gradients(self, weights: Weights, x: Array, y: Array, step: int, out: Weights, loss: Array) -> None:
        """Write the gradients for the batch (K, rows, ·), averaged over its rows, to `out` and its loss to `loss`."""

    @abstractmethod
    def scores(self, weights: Weights, split: str) -> Scores:
        """The metrics whose `when` is "evaluation". They stay on the backend, so that nothing waits for them here."""

    @abstractmethod
    def outputs(self, weights: Weights, split: str) -> Array:
        """(K, rows, ·) on the backend: what `Model.row_scores` needs of each row."""

    def end_scores(self, weights: Weights, splits: Sequence[str]) -> RowScores:
        """The metrics whose `when` is "end", under their full names. What is no score of rows has one column."""
        return {}

    def follow(self, copy: Weights) -> None:
        """Where `gradients` has just changed the form of the weights, change that of an optimizer's `copy` too."""

    def plain(self, weights: Weights) -> Weights:
        """The weights to score and save, where a model trains them in another form."""
        return weights


class Picture(NamedTuple):
    """Rows of inputs that show what a model has learnt. They run from `low` to 1."""

    title: str
    rows: Array
    low: float


@dataclass(frozen=True)
class Trained:
    """One trial's model, for use outside a run. Methods take raw rows, and scale them as training did."""

    weights: dict[str, Array]
    encoding: Encoding

    def pictures(self) -> dict[str, Picture]:
        """What a report should draw of this model, by name."""
        return {}

    def _stack_of_one(self) -> tuple[Backend, Weights]:
        """A backend of the weights' own precision, and the weights in the form that the model's computations take."""
        is_single = all(values.dtype == np.float32 for values in self.weights.values())
        backend = backends.NumPyBackend(dtype="float32" if is_single else "float64")
        return backend, {name: backend.array(values[None]) for name, values in self.weights.items()}


class Defaults(NamedTuple):
    """The values that suit a kind of model, for the keys whose YAML says `${model_default:NAME}`."""

    binarize: bool
    standardize: bool
    lr: Mapping[str, float]  # by the optimizer's name
    clip_norm: float | None  # of the three kinds of SGD


class Footprint(NamedTuple):
    """The bytes that a model works in, beside its weights, their gradients and the batch."""

    step_row: int  # held by each trial, for each row of a training batch
    scoring_row: int  # held by each trial, for each row of a block that is scored
    scoring: int  # taken by each trial while it is scored, whatever the blocks
    host: int  # taken once for a whole cohort, by scoring that goes through its trials in turn


@dataclass(frozen=True, kw_only=True)
class Model(Settings, ABC):
    kind: ClassVar[str]  # what stored weights call it

    def __init_subclass__(cls) -> None:
        if "kind" in vars(cls):
            KINDS[cls.kind] = cls

    @classmethod
    @abstractmethod
    def defaults(cls, *, on_table: bool) -> Defaults:
        """`on_table` says whether the data is a user's own table."""

    @classmethod
    @abstractmethod
    def restore(cls, settings: Mapping[str, Any], weights: dict[str, Array], encoding: Encoding) -> Trained:
        """The model that a file of weights holds. An older file may lack `settings` that were added since."""

    @abstractmethod
    def shapes(self, data: Dataset) -> dict[str, tuple[int, int]]:
        """Each parameter's shape. Raises `InputError` for data that the model cannot use."""

    @abstractmethod
    def initial(self, data: Dataset, seed: int) -> dict[str, Array]:
        """One trial's first weights."""

    @abstractmethod
    def stack(self, data: StackedData, seeds: Sequence[int]) -> Stack: ...

    @abstractmethod
    def metrics(self, data: Dataset) -> tuple[Metric, ...]:
        """What can rank trials, most telling first."""

    @abstractmethod
    def row_scores(self, outputs: Array, splits: Sequence[Split]) -> RowScores:
        """Every metric whose `when` is not "end", from `Stack.outputs` on the host and each trial's split."""

    @abstractmethod
    def baseline(self, data: Dataset, split: Split) -> dict[str, float]:
        """The scores of the trivial model, which a trained one must beat to have learnt anything."""

    @abstractmethod
    def footprint(self, data: Dataset, backend: Backend) -> Footprint: ...

    def doubts(self, scores: Mapping[str, float]) -> list[str]:
        """Reasons not to trust one trial's final scores."""
        return []
