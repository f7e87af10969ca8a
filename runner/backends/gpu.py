"""The CuPy backend: cuBLAS for products, and the kernels of `gpu_kernels.cu` for everything between them."""

import contextlib
import functools
import importlib
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from types import ModuleType
from typing import Any, ClassVar, NamedTuple

import numpy as np

from runner.backends import gpu_source
from runner.backends.base import Activation, Backend, Examples, Key, Layers, Mixture, Noise
from runner.backends.gpu_source import BAND, LOSS_TILE, THREADS, TILE, Parts, Source, blocks_for
from runner.backends.rules import Kernel, Operands, Rule
from runner.settings import Array, InputError, SettingError, Whole

CLIPPED = 2**14  # values for a block that clips, until a trial has THREADS blocks
MAX_COHORT = 1024  # a cohort's results all come at its end, so a larger sweep goes in turns
USABLE_SHARE = 0.8  # of the free memory; the rest is for cuBLAS, temporaries and gaps in CuPy's pool
INSTALL = (
    "Install the extra for the CUDA version that nvidia-smi shows, with pip install -e '.[cuda12]' or '.[cuda13]', "
    "or set backend=numpy"
)


@functools.cache
def _module(cupy: ModuleType, dtype: str, source: Source) -> Any:
    """Kept here so that a backend holds only its settings. CuPy compiles the source once for each device."""
    return cupy.RawModule(code=gpu_source.COMMON.read_text() + source.code, options=source.options(dtype))


@functools.cache
def _kernel(cupy: ModuleType, dtype: str, name: str) -> Callable[..., None]:
    kernel: Callable[..., None] = _module(cupy, dtype, Source(gpu_source.KERNELS.read_text())).get_function(name)
    return kernel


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
        """The card stays this thread's, since going back to card 0 would open a context there."""
        self.xp.cuda.Device(self.device).use()
        # CuPy would import this in its first sum. It imports Optuna, which keeps tracebacks, and with them the cohort.
        importlib.import_module("cupyx")
        try:
            with np.errstate(all="ignore"):  # scores are finished on the host
                yield
        finally:
            self.xp.get_default_memory_pool().free_all_blocks()  # or other processes would find the card full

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
            with ThreadPoolExecutor(1) as thread:  # the caller's own stays on the card that it had
                free = thread.submit(self._free_bytes).result()
        except Exception as error:  # CuPy's errors for loading, compiling and allocating share no narrower base
            raise InputError(
                f"backend=cupy cannot compute on GPU {self.device} ({error}). If the card is busy or full, choose "
                f"another with backend.device. Otherwise a CUDA library or its headers are missing, or do not suit the "
                f"card. {INSTALL}"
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

    def matmul(self, a: Array, b: Array, out: Array, *, add: bool = False) -> None:
        """Straight to cuBLAS, since CuPy's stacked product first copies an operand that is transposed or shared."""
        left, right, result = (_layout(each, self.dtype) for each in (b, a, out))  # it reads by columns: outᵀ = bᵀ aᵀ
        if left is None or right is None or result is None or not out.flags.c_contiguous:
            out[...] = out + self.xp.matmul(a, b) if add else self.xp.matmul(a, b)
            return
        cuda = self.xp.cuda
        product = cuda.cublas.sgemmStridedBatched if self.dtype == "float32" else cuda.cublas.dgemmStridedBatched
        trials, rows, columns = out.shape
        one, kept = np.array(1, self.dtype), np.array(add, self.dtype)
        product(
            cuda.get_cublas_handle(), int(left.is_transposed), int(right.is_transposed), columns, rows, a.shape[2],
            one.ctypes.data, left.address, left.row_stride, left.trial_stride,
            right.address, right.row_stride, right.trial_stride,
            kept.ctypes.data, result.address, result.row_stride, result.trial_stride, trials,
        )  # fmt: skip

    def gather(self, examples: Examples, order: Array, start: int, x: Array, y: Array) -> None:
        self._elementwise("gather", x, *examples, order, x, y, order.shape[1], int(start), x.shape[2])

    def activate(self, z: Array, bias: Array, activation: Activation) -> None:
        self._elementwise("activate", z, z, bias, int(activation), z.shape[2])

    def activation_gradient(self, delta: Array, output: Array, activation: Activation, bias_gradient: Array) -> None:
        trials, rows, columns = delta.shape
        blocks = trials * blocks_for(columns, BAND)
        self._launch("activation_gradient", blocks, delta, output, bias_gradient, int(activation), rows, columns)

    def dropout(self, x: Array, rate: float, noise: Noise, out: Array) -> None:
        self._elementwise("dropout", x, x, out, float(rate), 1 / (1 - rate), *noise)

    def sigmoid_sample(self, z: Array, bias: Array, noise: Noise, out: Array) -> None:
        self._elementwise("sigmoid_sample", z, z, bias, out, *noise, z.shape[2])

    def cross_entropy(self, logits: Array, labels: Array, loss: Array) -> None:
        _, rows, classes = logits.shape
        self._loss("cross_entropy", blocks_for(rows, THREADS), loss, logits, labels, classes, rows)

    def squared_error(self, output: Array, target: Array, gradient: Array, loss: Array) -> None:
        size = output.shape[1] * output.shape[2]
        self._loss("squared_error", blocks_for(size, LOSS_TILE), loss, output, target, gradient, size)

    def track_mean(self, x: Array, rate: float, mean: Array, move: Array) -> None:
        trials, rows, columns = x.shape
        self._launch("track_mean", trials * blocks_for(columns, BAND), x, float(rate), mean, move, rows, columns)

    def join_phases(self, data: Layers, model: Layers, offsets: Layers, out: Layers, hidden_sums: Array) -> None:
        (trials, rows, visible), (_, chains, hidden) = data.visible.shape, model.hidden.shape
        blocks = trials * blocks_for(visible + hidden, BAND)
        self._launch("join_phases", blocks, *data, *model, *offsets, *out, hidden_sums, rows, chains, visible, hidden)

    def temper(
        self, fields: Array, bias: Array, mixture: Mixture, before: float, beta: float, noise: Noise,
        component_stream: int, total: Array, pattern: Array,
    ) -> None:  # fmt: skip
        inputs = fields, bias, *mixture, before, beta, *noise, component_stream
        sizes = total.shape[1], bias.shape[2], mixture.log_shares.shape[2]
        self._launch("temper", total.size, *inputs, total, pattern, *sizes)

    def clipper(self, gradients: Sequence[Array], limit: Array) -> Callable[[Array], None]:
        trials, groups = len(limit), Parts.of([Operands(False, [gradient]) for gradient in gradients])
        blocks = min(blocks_for(sum(gradient.size for gradient in gradients) // trials, CLIPPED), THREADS)
        count = blocks * len(groups)
        sums = self.xp.empty((trials, count), self.dtype)

        def clip(norm: Array) -> None:
            if count > 1:
                for number, parts in enumerate(groups):
                    self._launch("add_squares", trials * blocks, parts.struct, blocks, sums, count, number * blocks)
            for parts in groups:
                self._launch("clip", trials * blocks, parts.struct, blocks, sums, count, limit, norm)

        return clip

    def bind(self, rule: Rule, parameters: Sequence[Operands]) -> Kernel:
        kernel = _module(self.xp, self.dtype, gpu_source.of_rule(rule)).get_function("apply")
        copied = [place for place in gpu_source.counters(rule) for _ in range(2)]
        groups = Parts.of([p._replace(arrays=[*p.arrays, *(p.arrays[i].copy() for i in copied)]) for p in parameters])
        turns = itertools.cycle([0, 1])

        def run(step: int, lr: Array, momentum: Array) -> None:
            turn = next(turns)
            for parts in groups:
                kernel((parts.tiles,), (THREADS,), (parts.struct, int(step), lr, momentum, turn))

        return run

    def _launch(self, name: str, blocks: int, *arguments: Any) -> None:
        _kernel(self.xp, self.dtype, name)((blocks,), (THREADS,), arguments)

    def _elementwise(self, name: str, over: Array, *arguments: Any) -> None:
        """Launch on every tile of the stack `over`. The kernel's last argument is the size of a trial's slice."""
        trials, rows, columns = over.shape
        self._launch(name, trials * blocks_for(rows * columns, TILE), *arguments, rows * columns)

    def _loss(self, name: str, count: int, loss: Array, *arguments: Any) -> None:
        """Launch `count` blocks a trial, and add up the parts that they leave in the kernel's last argument."""
        trials = len(loss)
        parts = loss if count == 1 else self.xp.empty((trials, count), self.dtype)
        self._launch(name, trials * count, *arguments, parts)
        if count > 1:
            self._launch("add_parts", trials, parts, loss, count)

    def _free_bytes(self) -> int:
        with self.active():
            self._try_out()
        return int(self.xp.cuda.Device(self.device).mem_info[0])

    def _try_out(self) -> None:
        """cuBLAS, our kernels and a long count, which needs CUDA's headers. Each would fail only at first use."""
        x, w, out = self.zeros(2, 512, 1), self.zeros(2, 1, 1), self.zeros(2, 512, 1)
        self.matmul(x, w, out)
        self.activate(out, w, Activation.IDENTITY)
        self.host((out[:, :, 0] == 0).sum(axis=1))
