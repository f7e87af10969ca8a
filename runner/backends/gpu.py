"""The CuPy backend: cuBLAS for products, and the kernels of `gpu_kernels.cu` for everything between them."""

import contextlib
import functools
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any, ClassVar, NamedTuple

import numpy as np

from runner.backends.base import Activation, Backend, Examples, Key, Noise, PerTrial
from runner.settings import Array, InputError, SettingError, Whole

SOURCE = Path(__file__).with_name("gpu_kernels.cu")
THREADS = 256  # in a block
TILE = 4 * THREADS  # values for an elementwise block: with several to a thread, enough loads are in flight
BAND = 32  # columns for a block that sums rows: one warp reads them together
MAX_COHORT = 1024  # a cohort's results all come at its end, so a larger sweep goes in turns
USABLE_SHARE = 0.8  # of the free memory; the rest is for cuBLAS, temporaries and gaps in CuPy's pool
INSTALL = (
    "Install the extra for the CUDA version that nvidia-smi shows, with pip install -e '.[cuda12]' or '.[cuda13]', "
    "or set backend=numpy"
)


def compile_options(dtype: str) -> tuple[str, ...]:
    real = {"float32": "float", "float64": "double"}[dtype]
    return "-std=c++17", f"-DREAL={real}", f"-DTHREADS={THREADS}", f"-DTILE={TILE}", f"-DBAND={BAND}"


@functools.cache
def _kernel(cupy: ModuleType, dtype: str, name: str) -> Callable[..., None]:
    """Kept here so that a backend holds only its settings. CuPy compiles the source once for each device."""
    module = cupy.RawModule(code=SOURCE.read_text(), options=compile_options(dtype))
    kernel: Callable[..., None] = module.get_function(name)
    return kernel


def _blocks(items: int, width: int) -> int:
    return -(-items // width)


class _Layout(NamedTuple):
    """A stack of matrices as cuBLAS takes it. Strides count values."""

    is_transposed: bool
    address: int
    row_stride: int
    trial_stride: int


def _layout(stack: Any, dtype: str) -> _Layout | None:
    """None if cuBLAS cannot read the stack where it lies."""
    if stack.dtype != dtype:
        return None
    trials, rows, columns = stack.shape
    between, down, along = (stride // stack.itemsize for stride in stack.strides)
    if trials == 1:
        between = 0
    if (along == 1 or columns == 1) and (down >= columns or rows == 1):
        return _Layout(False, stack.data.ptr, down if rows > 1 else columns, between)
    if down == 1 and along >= rows:
        return _Layout(True, stack.data.ptr, along, between)
    return None


@dataclass(frozen=True, kw_only=True)
class CuPyBackend(Backend):
    """Kernels are queued on the device and return at once. Only `host` waits for them."""

    device: Whole = 0

    exclusive: ClassVar[bool] = True
    block_values: ClassVar[int] = 2**20  # enough to fill a card

    @property
    def xp(self) -> ModuleType:
        try:
            import cupy
        except ImportError as error:
            raise InputError(f"backend=cupy needs CuPy, which cannot be imported ({error}). {INSTALL}") from None
        return cupy  # type: ignore[no-any-return]

    @contextlib.contextmanager
    def active(self) -> Iterator[None]:
        with self.xp.cuda.Device(self.device), np.errstate(all="ignore"):  # scores are finished on the host
            yield

    def memory(self) -> int:
        xp = self.xp
        try:
            count = xp.cuda.runtime.getDeviceCount()
        except RuntimeError as error:
            raise InputError(
                f"backend=cupy found no NVIDIA GPU with a driver that CuPy can use ({error}). Check that nvidia-smi "
                "lists a card, that CUDA_VISIBLE_DEVICES does not hide it and that the driver is no older than "
                "CuPy's CUDA version, or set backend=numpy"
            ) from None
        if self.device >= count:
            raise SettingError("backend.device", self.device, f"below {count}, the number of GPUs that CUDA shows")
        try:
            with self.active():
                self._rehearse()
                free = xp.cuda.Device(self.device).mem_info[0] + xp.get_default_memory_pool().free_bytes()
        except Exception as error:  # CuPy's errors for loading, compiling and allocating share no narrower base
            raise InputError(
                f"backend=cupy cannot compute on GPU {self.device} ({error}). If the card is busy or full, choose "
                f"another with backend.device. Otherwise a CUDA library is missing or does not suit the card. {INSTALL}"
            ) from None
        return int(USABLE_SHARE * free)

    def cohort_size(self, trial_bytes: int) -> int:
        return MAX_COHORT

    def host(self, array: Array) -> Array:
        result: Array = self.xp.asnumpy(array)
        return result

    def host_all(self, arrays: Mapping[Key, Array]) -> dict[Key, Array]:
        """They are laid end to end on the card, in the widest of their types, and come back in one copy."""
        joined = self.host(self.xp.concatenate([array.ravel() for array in arrays.values()]))
        parts = np.split(joined, np.cumsum([array.size for array in arrays.values()])[:-1])
        return {
            key: part.reshape(array.shape).astype(array.dtype, copy=False)
            for (key, array), part in zip(arrays.items(), parts, strict=True)
        }

    def matmul(self, a: Array, b: Array, out: Array) -> None:
        """Straight to cuBLAS, since CuPy's stacked product first copies an operand that is transposed or shared."""
        left, right, result = (_layout(each, self.dtype) for each in (b, a, out))  # it reads by columns: outᵀ = bᵀ aᵀ
        if left is None or right is None or result is None or not out.flags.c_contiguous:
            self.xp.matmul(a, b, out=out)
            return
        cuda = self.xp.cuda
        product = cuda.cublas.sgemmStridedBatched if self.dtype == "float32" else cuda.cublas.dgemmStridedBatched
        trials, rows, columns = out.shape
        one, zero = np.array(1, self.dtype), np.array(0, self.dtype)
        product(
            cuda.get_cublas_handle(), int(left.is_transposed), int(right.is_transposed), columns, rows, a.shape[2],
            one.ctypes.data, left.address, left.row_stride, left.trial_stride,
            right.address, right.row_stride, right.trial_stride,
            zero.ctypes.data, result.address, result.row_stride, result.trial_stride, trials,
        )  # fmt: skip

    def gather(self, examples: Examples, order: Array, start: int, x: Array, y: Array) -> None:
        self._elementwise("gather", x, *examples, order, x, y, order.shape[1], int(start), x.shape[2])

    def activate(self, z: Array, bias: Array, activation: Activation) -> None:
        self._elementwise("activate", z, z, bias, int(activation), z.shape[2])

    def activation_gradient(self, delta: Array, output: Array, activation: Activation, bias_gradient: Array) -> None:
        trials, rows, columns = delta.shape
        blocks = trials * _blocks(columns, BAND)
        self._launch("activation_gradient", blocks, delta, output, bias_gradient, int(activation), rows, columns)

    def dropout(self, x: Array, rate: float, noise: Noise, out: Array) -> None:
        self._elementwise("dropout", x, x, out, float(rate), 1 / (1 - rate), *noise)

    def sigmoid_sample(self, z: Array, bias: Array, noise: Noise, out: Array) -> None:
        self._elementwise("sigmoid_sample", z, z, bias, out, *noise, z.shape[2])

    def cross_entropy(self, logits: Array, labels: Array, loss: Array) -> None:
        _, rows, classes = logits.shape
        self._loss("cross_entropy", _blocks(rows, THREADS), loss, logits, labels, classes, rows)

    def squared_error(self, output: Array, target: Array, gradient: Array, loss: Array) -> None:
        size = output.shape[1] * output.shape[2]
        self._loss("squared_error", _blocks(size, TILE), loss, output, target, gradient, size)

    def sgd(
        self, w: Array, g: Array, velocity: Array, since: Array, lr: Array, momentum: Array,
        dampening: PerTrial, weight_decay: PerTrial, nesterov: bool, step: int,
    ) -> None:  # fmt: skip
        self._elementwise("sgd", w, w, g, velocity, since, lr, momentum, dampening, weight_decay, int(nesterov), step)

    def heavy_ball(
        self, w: Array, g: Array, velocity: Array, lr: Array, momentum: Array, l1: PerTrial, l2: PerTrial
    ) -> None:
        self._elementwise("heavy_ball", w, w, g, velocity, lr, momentum, l1, l2)

    def adam(
        self, w: Array, g: Array, mean: Array, square: Array, peak: Array, lr: Array, beta1: Array,
        beta2: PerTrial, eps: PerTrial, weight_decay: PerTrial, decoupled: bool, amsgrad: bool, step: int,
    ) -> None:  # fmt: skip
        settings = lr, beta1, beta2, eps, weight_decay, int(decoupled), int(amsgrad)
        self._elementwise("adam", w, w, g, mean, square, peak, *settings, step)

    def _launch(self, name: str, blocks: int, *arguments: Any) -> None:
        _kernel(self.xp, self.dtype, name)((blocks,), (THREADS,), arguments)

    def _elementwise(self, name: str, over: Array, *arguments: Any) -> None:
        """Launch on every tile of the stack `over`. The kernel's last argument is the size of a trial's slice."""
        trials, rows, columns = over.shape
        self._launch(name, trials * _blocks(rows * columns, TILE), *arguments, rows * columns)

    def _loss(self, name: str, count: int, loss: Array, *arguments: Any) -> None:
        """Launch `count` blocks a trial, and add up the parts that they leave in the kernel's last argument."""
        trials = len(loss)
        parts = loss if count == 1 else self.xp.empty((trials, count), self.dtype)
        self._launch(name, trials * count, *arguments, parts)
        if count > 1:
            self._launch("add_parts", trials, parts, loss, count)

    def _rehearse(self) -> None:
        """Use cuBLAS and NVRTC once. CuPy loads them at first use, which would otherwise be in mid-training."""
        one, out = self.zeros(1, 1, 1), self.zeros(1, 1, 1)
        self.matmul(one, one, out)
        self.activate(out, one, Activation.IDENTITY)
        self.host(out)
