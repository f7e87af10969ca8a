"""Where the arithmetic runs."""

from runner.backends.cpu import NumPyBackend

__all__ = ["NumPyBackend"]
