"""What a backend supplies: arrays, matrix products and a few fused kernels.

Every kernel takes C-contiguous stacks of shape (K, rows, columns), one slice per trial, and writes in
place. Per-trial settings have shape (K, 1, 1). A trial's result never depends on the other slices.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from enum import IntEnum
from types import ModuleType
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, TypeAlias, TypeVar

from runner.settings import Array, Settings, up_to

PerTrial: TypeAlias = Any  # a setting that is declared a float and, once stacked, is a (K, 1, 1) array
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
    def matmul(self, a: Array, b: Array, out: Array) -> None:
        """out = a @ b. An operand may be a transposed view, and `a` may be one slice shared by all trials."""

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
    def sgd(
        self, w: Array, g: Array, velocity: Array, since: Array, lr: Array, momentum: Array,
        dampening: PerTrial, weight_decay: PerTrial, nesterov: bool, step: int,
    ) -> None:  # fmt: skip
        """The rule of `SGD`. `since` (K, 1, 1) is 0 until a step has momentum, and then that step + 1."""

    @abstractmethod
    def heavy_ball(
        self, w: Array, g: Array, velocity: Array, lr: Array, momentum: Array, l1: PerTrial, l2: PerTrial
    ) -> None:
        """The rule of `HeavyBall`."""

    @abstractmethod
    def adam(
        self, w: Array, g: Array, mean: Array, square: Array, peak: Array, lr: Array, beta1: Array,
        beta2: PerTrial, eps: PerTrial, weight_decay: PerTrial, decoupled: bool, amsgrad: bool, step: int,
    ) -> None:  # fmt: skip
        """The rule of `Adam`. `peak` is touched only with `amsgrad`."""
