"""What every reader of logs gives."""

from typing import NamedTuple

STEP_NAMES = ("step", "global_step", "iter", "iteration")  # these count updates, where `epoch` does not


class Value(NamedTuple):
    name: str
    value: float
    step: int | None = None  # where the log gives one
