"""Learning-rate and momentum schedules: pure functions of the step and the run's horizon."""

from runner.schedules.base import Horizon, Schedule
from runner.schedules.cyclical import CosineRestarts, Cycle, Cyclical, OneCycle
from runner.schedules.decay import Constant, Decay, Geometric, InverseSqrt, Lambda, MultiStep, time_decay
from runner.schedules.momentum import InverseMomentum, Momentum, RampMomentum
from runner.schedules.piecewise import Sequence, Table
from runner.schedules.plateau import Plateau

__all__ = [
    "Constant",
    "CosineRestarts",
    "Cycle",
    "Cyclical",
    "Decay",
    "Geometric",
    "Horizon",
    "InverseMomentum",
    "InverseSqrt",
    "Lambda",
    "Momentum",
    "MultiStep",
    "OneCycle",
    "Plateau",
    "RampMomentum",
    "Schedule",
    "Sequence",
    "Table",
    "time_decay",
]
