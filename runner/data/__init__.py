"""Data sources, split into training, validation and test rows."""

from runner.data.digits import Digits
from runner.data.elsewhere import NoData, RowNumbers
from runner.data.file import File
from runner.data.frame import Frame
from runner.data.idx import Idx

__all__ = ["Digits", "File", "Frame", "Idx", "NoData", "RowNumbers"]
