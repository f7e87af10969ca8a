"""The NumPy backend: BLAS for products, Numba for everything between them."""

import contextlib
import functools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from types import ModuleType

import numpy as np
from llvmlite import binding
from numba.core import config

from runner.backends import cpu_clipping, cpu_kernels, cpu_rbm, cpu_rules
from runner.backends.base import FEWEST_BITS, Activation, Backend, Examples, Noise
from runner.backends.binary_product import binary_matmul
from runner.machine import usable_memory
from runner.settings import Array

CACHE_BYTES = 2 << 20  # past this a stack is no faster than its trials one after another


@functools.cache
def _has_wide_multipliers() -> bool:
    """Whether BLAS runs twice as fast here as with AVX2. Zen 4 has AVX-512, but takes each vector in two halves.

    It is judged by the CPU that Numba compiles for, and not by a timing, so that results repeat.
    """
    name = config.CPU_NAME or binding.get_host_cpu_name()
    features = config.CPU_FEATURES
    if features is None:
        features = binding.get_host_cpu_features().flatten()
    return name != "znver4" and "+avx512f" in features


@dataclass(frozen=True, kw_only=True)
class NumPyBackend(Backend):
    @property
    def xp(self) -> ModuleType:
        return np

    @contextlib.contextmanager
    def active(self) -> Iterator[None]:
        from threadpoolctl import threadpool_limits  # here, so that the GPU benchmark runs without it

        with threadpool_limits(self.threads, user_api="blas"), np.errstate(all="ignore"):
            yield

    def memory(self) -> int:
        return usable_memory()

    def cohort_size(self, trial_bytes: int) -> int:
        return max(CACHE_BYTES // trial_bytes, 1)

    def zeros(self, *shape: int) -> Array:
        """Aligned to a cache line, so that no vector straddles two."""
        size = math.prod(shape)
        memory = np.zeros(size + 16, self.dtype)
        first = -memory.ctypes.data % 64 // memory.itemsize
        return memory[first : first + size].reshape(shape)

    def host(self, array: Array) -> Array:
        return array

    def matmul(self, a: Array, b: Array, out: Array, *, add: bool = False) -> None:
        if add:
            out += a @ b
        else:
            np.matmul(a, b, out=out)

    @property
    def favours_bits(self) -> bool:
        return self.threads == 1 and not _has_wide_multipliers()

    def binary_matmul(self, bits: Array, b: Array, out: Array) -> None:
        is_large = min(*bits.shape[1:], b.shape[2]) >= FEWEST_BITS
        is_straight = self.threads == 1 and bits.flags.c_contiguous and b.flags.c_contiguous
        if is_large and (is_straight or self.favours_bits):
            binary_matmul(bits, b, out)
        else:
            self.matmul(bits, b, out)

    def gather(self, examples: Examples, order: Array, start: int, x: Array, y: Array) -> None:
        cpu_kernels.gather(*examples, order, start, x, y)

    # Numba types a plain int in nanoseconds, and an enum member in microseconds.
    def activate(self, z: Array, bias: Array, activation: Activation) -> None:
        cpu_kernels.activate(z, bias, int(activation))

    def activation_gradient(self, delta: Array, output: Array, activation: Activation, bias_gradient: Array) -> None:
        cpu_kernels.activation_gradient(delta, output, int(activation), bias_gradient)

    def dropout(self, x: Array, rate: float, noise: Noise, out: Array) -> None:
        cpu_kernels.dropout(x, rate, *noise, out)

    def sigmoid_sample(self, z: Array, bias: Array, noise: Noise, out: Array) -> None:
        cpu_kernels.sigmoid_sample(z, bias, *noise, out)

    cross_entropy = staticmethod(cpu_kernels.cross_entropy)
    squared_error = staticmethod(cpu_kernels.squared_error)
    track_mean = staticmethod(cpu_rbm.track_mean)
    join_phases = staticmethod(cpu_rbm.join_phases)
    temper = staticmethod(cpu_rbm.temper)
    clipper = staticmethod(cpu_clipping.clipper)
    bind = staticmethod(cpu_rules.bind)
