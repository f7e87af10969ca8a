"""How every CPU kernel is compiled, and kept for the next process."""

import contextlib
from collections.abc import Callable
from typing import Any

from numba import njit
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys


class _Cache(FunctionCache):  # type: ignore[misc]
    """Numba's own first loads the whole compiler, which takes half a second. A stored kernel needs only the runtime."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)
        return self._load_overload(signature, context)


def jit(function: Callable[..., Any], *, fma: bool = True) -> Any:
    """`fma` allows fused multiply-adds. Full fastmath would hide NaN."""
    compiled = njit(function, nogil=True, error_model="numpy", fastmath={"contract"} if fma else False)
    with contextlib.suppress(RuntimeError):  # there is no folder to cache in, so each process compiles for itself
        compiled._cache = _Cache(function)
    return compiled
