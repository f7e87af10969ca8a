"""Counter-based randomness: every number is a hash of (seed, stream, step, index).

Nothing is carried from draw to draw, so a seed gives the same numbers alone, in a cohort, after a
resume, on either backend and with any NumPy version.
"""

from typing import Any

import numpy as np

from runner.backends.compiling import jit
from runner.settings import Array

u32, u64 = np.uint32, np.uint64


@jit
def _mix64(x: Any) -> Any:
    """SplitMix64 (Steele, Lea and Flood 2014)."""
    x += u64(0x9E3779B97F4A7C15)
    x = (x ^ (x >> u64(30))) * u64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> u64(27))) * u64(0x94D049BB133111EB)
    return x ^ (x >> u64(31))


@jit
def _mix32(x: Any) -> Any:
    """Wellons's lowbias32. Multiplications of 32 bits vectorise, where those of 64 do not."""
    x = u32(u32(x ^ (x >> u32(16))) * u32(0x7FEB352D))
    x = u32(u32(x ^ (x >> u32(15))) * u32(0x846CA68B))
    return u32(x ^ (x >> u32(16)))


@jit
def noise_key(seed: Any, stream: int, step: int) -> Any:
    return _mix64(_mix64(_mix64(u64(seed)) ^ u64(stream)) ^ u64(step))


@jit
def uniform(key: Any, index: int) -> Any:
    """A float32 in [0, 1), with 24 random bits."""
    bits = _mix32(u32(_mix32(u32(u32(index) ^ u32(key))) + u32(key >> u64(32))))
    return np.float32(np.int32(bits >> u32(8))) * np.float32(2.0**-24)


@jit
def uniforms(seed: int, stream: int, step: int, count: int) -> Array:
    key, out = noise_key(seed, stream, step), np.empty(count, np.float32)
    for index in range(count):
        out[index] = uniform(key, index)
    return out


@jit
def permutation(seed: int, stream: int, step: int, count: int) -> Array:
    """0 to count − 1, shuffled by Fisher and Yates's method."""
    key, out = noise_key(seed, stream, step), np.empty(count, np.int32)
    for index in range(count):
        other = ((_mix64(key + u64(index)) >> u64(32)) * u64(index + 1)) >> u64(32)
        out[index] = out[other]
        out[other] = index
    return out
