"""Where the arithmetic runs."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from runner.backends import noise as noise
    from runner.backends.cpu import NumPyBackend
    from runner.backends.gpu import CuPyBackend
else:

    def __getattr__(name):
        """Numba takes half a second to import, and reading a result needs none of it."""
        if name == "noise":
            return importlib.import_module("runner.backends.noise")
        if name not in __all__:
            raise AttributeError(f"module 'runner.backends' has no attribute {name!r}")
        return getattr(importlib.import_module(f"runner.backends.{'cpu' if name == 'NumPyBackend' else 'gpu'}"), name)


__all__ = ["CuPyBackend", "NumPyBackend"]
