"""Which trainer takes which trial.

A new model that gives gradients needs none of its own: subclass `runner.models.base.Model`, and it is stacked. A new
way of training is a `Program`, for its settings, and a `Trainer`, listed here under the program's `kind`.
"""

from runner.training.command import Command
from runner.training.fit import FunctionTrainer
from runner.training.function import Function
from runner.training.script import CommandTrainer
from runner.training.stacked import StackedTrainer
from runner.training.trainer import Trainer
from runner.training.trial import Trial

_OF_PROGRAMS: dict[str, Trainer] = {Function.kind: FunctionTrainer(), Command.kind: CommandTrainer()}
_OF_MODELS = StackedTrainer()


def trainer_of(trial: Trial) -> Trainer:
    return trainer_of_kind(trial.kind)


def trainer_of_kind(kind: str) -> Trainer:
    """The kind is stored with a trial, so a reader finds the trainer without importing the model."""
    return _OF_PROGRAMS.get(kind, _OF_MODELS)
