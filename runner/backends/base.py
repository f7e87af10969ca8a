"""What a backend supplies: arrays, matrix products and a few fused kernels.

Every kernel takes C-contiguous stacks of shape (K, rows, columns), one slice per trial, and writes in
place. Per-trial settings have shape (K, 1, 1). A trial's result never depends on the other slices.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from enum import IntEnum
from types import ModuleType
from typing import Annotated, ClassVar, Literal, NamedTuple, TypeVar

from runner.backends.rules import Kernel, Operands, Rule
from runner.settings import Array, Settings, up_to

Key = TypeVar("Key")
FEWEST_BITS = 64  # on any side of a binary product, or its tables cost more than they save


class Activation(IntEnum):
    IDENTITY = 0
    RELU = 1
    TANH = 2
    SIGMOID = 3


class Purpose(IntEnum):
    """What random numbers are for. Stored runs depend on these values, so they never change."""

    WEIGHTS = 0
    ORDER = 1
    DROPOUT = 2
    GIBBS = 3
    ANNEALING = 4
    SPLIT = 5

    def stream(self, part: int = 0) -> int:
        """An independent stream for each `part`: a layer, or a half-step of a Gibbs chain."""
        return self + 8 * part


class Noise(NamedTuple):
    """Names uniform random numbers: trial k's number i is a hash of (seeds[k], stream, step, i)."""

    seeds: Array  # (K,) uint64, on the backend
    stream: int
    step: int


class Examples(NamedTuple):
    """A source's rows, which all trials share, and how each trial scales them. All are on the backend."""

    inputs: Array  # (rows, features) float32, with NaN at a gap
    targets: Array  # (rows,) float64
    mean: Array  # (K, features) float32, as are the next two
    std: Array
    fill: Array
    target_mean: Array  # (K,) float64, as is the next
    target_std: Array


class Layers(NamedTuple):
    """A stack for each layer of an RBM."""

    visible: Array
    hidden: Array


class Mixture(NamedTuple):
    """Of products of Bernoullis, from which annealing starts. Each is (K, 1, components) in float64."""

    log_shares: Array
    log_norms: Array  # Σ softplus(a component's logits)


@dataclass(frozen=True, kw_only=True)
class Backend(Settings, ABC):
    dtype: Literal["float32", "float64"] = "float32"
    threads: Annotated[int, up_to(1024)] = 1

    exclusive: ClassVar[bool] = False  # whether a cohort fills the device, so that cohorts take turns
    block_values: ClassVar[int] = 2**15  # of one trial, to work on at a time where there is a choice: a cache's worth

    @property
    @abstractmethod
    def xp(self) -> ModuleType:
        """The array library: `numpy`, or one with its interface."""

    @property
    def itemsize(self) -> int:
        """The bytes of one number."""
        return 4 if self.dtype == "float32" else 8

    @abstractmethod
    def active(self) -> AbstractContextManager[object]:
        """The context to compute in."""

    @abstractmethod
    def memory(self) -> int:
        """The bytes that training may use. Raises `InputError` if the backend cannot run on this machine."""

    @abstractmethod
    def cohort_size(self, trial_bytes: int) -> int:
        """How many trials are best stacked, when a step of each touches `trial_bytes`."""

    @abstractmethod
    def host(self, array: Array) -> Array:
        """`array` as a NumPy array."""

    def host_all(self, arrays: Mapping[Key, Array]) -> dict[Key, Array]:
        """Arrays of floats as NumPy arrays. A device is waited for once, and not once for each."""
        return {key: self.host(array) for key, array in arrays.items()}

    def array(self, values: object, dtype: object = None) -> Array:
        """`values` as a contiguous array on the backend, of its own float type unless told otherwise."""
        result: Array = self.xp.ascontiguousarray(self.xp.asarray(values, dtype=dtype or self.dtype))
        return result

    def zeros(self, *shape: int) -> Array:
        result: Array = self.xp.zeros(shape, dtype=self.dtype)
        return result

    @abstractmethod
    def matmul(self, a: Array, b: Array, out: Array, *, add: bool = False) -> None:
        """out = a @ b, or with `add` out += a @ b.

        An operand may be a transposed view, and `a` may be one slice shared by all trials.
        """

    @property
    def favours_bits(self) -> bool:
        """Whether `binary_matmul` beats `matmul` even with an operand transposed."""
        return False

    def binary_matmul(self, bits: Array, b: Array, out: Array) -> None:
        """`matmul`, for a stack `bits` that holds only zeros and ones. A backend may have a faster way."""
        self.matmul(bits, b, out)

    @abstractmethod
    def gather(self, examples: Examples, order: Array, start: int, x: Array, y: Array) -> None:
        """A batch. With row = order[k, start + r], from a 2-D int32 `order`, and each value rounded to float32:

        x[k, r] = (inputs[row] − mean[k]) / std[k], or fill[k] where the input is NaN;
        y[k, r] = (targets[row] − target_mean[k]) / target_std[k].
        """

    @abstractmethod
    def activate(self, z: Array, bias: Array, activation: Activation) -> None:
        """z = f(z + bias). NaN stays NaN, so that divergence shows."""

    @abstractmethod
    def activation_gradient(self, delta: Array, output: Array, activation: Activation, bias_gradient: Array) -> None:
        """delta *= f's slope, worked out from f's `output`; bias_gradient = the sum of delta's rows."""

    @abstractmethod
    def dropout(self, x: Array, rate: float, noise: Noise, out: Array) -> None:
        """out = 0 where noise < rate, else x / (1 − rate). `out` may be `x`."""

    @abstractmethod
    def sigmoid_sample(self, z: Array, bias: Array, noise: Noise, out: Array) -> None:
        """z = σ(z + bias); out = 1 where noise < z, else 0."""

    @abstractmethod
    def cross_entropy(self, logits: Array, labels: Array, loss: Array) -> None:
        """loss (K,) = the mean softmax cross-entropy, and logits = its gradient. `labels` (K, rows, 1) are floats."""

    @abstractmethod
    def squared_error(self, output: Array, target: Array, gradient: Array, loss: Array) -> None:
        """loss (K,) = the mean of (output − target)², and `gradient`, which may be `output`, its gradient."""

    @abstractmethod
    def track_mean(self, x: Array, rate: float, mean: Array, move: Array) -> None:
        """move = rate · (the mean of x's rows − mean); mean += move."""

    @abstractmethod
    def join_phases(self, data: Layers, model: Layers, offsets: Layers, out: Layers, hidden_sums: Array) -> None:
        """out = the rows of `data` and then those of `model`, less the offsets.

        Each hidden row is then divided by its phase's number of rows, and negated if it is the data's. `hidden_sums`
        is their sum.
        """

    @abstractmethod
    def temper(
        self, fields: Array, bias: Array, mixture: Mixture, before: float, beta: float, noise: Noise,
        component_stream: int, total: Array, pattern: Array,
    ) -> None:  # fmt: skip
        """Anneal chains from `before` to `beta`: add to their log weights `total` (K, chains), and draw h and z.

        A chain's `fields` are v W, v · each component's logits, and b · v. At β its log weight is
        Σ softplus(β (v W + bias)) + β b · v + log Σ_z exp(log_shares + (1 − β)(v · logits − log_norms)).
        Its `pattern` becomes β h and then (1 − β) z, with z one-hot. `noise` draws h. z is the first component to fire
        in `component_stream`, each with its share of what is left.
        """

    @abstractmethod
    def clipper(self, gradients: Sequence[Array], limit: Array) -> Callable[[Array], None]:
        """A function of `norm` (K,), to which it writes the Euclidean norm of all of a trial's `gradients`.

        Where that is over `limit`, it scales them down to it.
        """

    @abstractmethod
    def bind(self, rule: Rule, parameters: Sequence[Operands]) -> Kernel:
        """A function that applies `rule` to these arrays. Nothing else may change its numbers for each trial."""


def softplus(x: Array, xp: ModuleType) -> Array:
    """log(1 + e^x), several times faster than `logaddexp`. Past 60 the correction would only underflow."""
    result: Array = xp.maximum(x, 0) + xp.log1p(xp.exp(-xp.minimum(xp.abs(x), 60)))
    return result
