"""Where the arithmetic runs."""

from runner.backends.cpu import NumPyBackend
from runner.backends.gpu import CuPyBackend

__all__ = ["CuPyBackend", "NumPyBackend"]
