"""Update rules. Each serves both models, on both backends."""

from runner.optimizers.adaptive import Adagrad, Adam, AdamW, RMSprop
from runner.optimizers.base import Optimizer, Parameter, Step
from runner.optimizers.fusing import fused
from runner.optimizers.muon import Muon
from runner.optimizers.schedule_free import ScheduleFreeAdamW, ScheduleFreeSGD
from runner.optimizers.sgd import SGD, HeavyBall

__all__ = [
    "SGD",
    "Adagrad",
    "Adam",
    "AdamW",
    "HeavyBall",
    "Muon",
    "Optimizer",
    "Parameter",
    "RMSprop",
    "ScheduleFreeAdamW",
    "ScheduleFreeSGD",
    "Step",
    "fused",
]
