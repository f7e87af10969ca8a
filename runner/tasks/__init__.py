"""What a command can do: train, preview, range_test and compare."""

from runner.tasks.compare import Compare
from runner.tasks.preview import Preview
from runner.tasks.range_test import RangeTest
from runner.tasks.train import Train

__all__ = ["Compare", "Preview", "RangeTest", "Train"]
