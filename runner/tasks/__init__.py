"""What a command can do: train, preview, range_test, compare and tune."""

from runner.tasks.compare import Compare
from runner.tasks.preview import Preview
from runner.tasks.range_test import RangeTest
from runner.tasks.train import Train
from runner.tasks.tune import Tune

__all__ = ["Compare", "Preview", "RangeTest", "Train", "Tune"]
