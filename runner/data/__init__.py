"""Data sources, split into training, validation and test rows."""

from runner.data.digits import Digits
from runner.data.idx import Idx

__all__ = ["Digits", "Idx"]
