"""Finds which learning-rate schedule trains a model best, and whether the difference is real."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from runner.api.calls import compare, range_test, sweep, train, tune
    from runner.api.judging import judge, read_runs
    from runner.api.schedules import schedule
    from runner.api.stored import load, results
    from runner.settings import InputError
    from runner.training.command import Command

__all__ = [
    "Command",
    "InputError",
    "compare",
    "judge",
    "load",
    "range_test",
    "read_runs",
    "results",
    "schedule",
    "sweep",
    "train",
    "tune",
]

_HOMES = {
    "Command": "training.command",
    "InputError": "settings",
    "judge": "api.judging",
    "load": "api.stored",
    "read_runs": "api.judging",
    "results": "api.stored",
    "schedule": "api.schedules",
}

if not TYPE_CHECKING:  # every process imports this package, and few need Hydra, Numba or Matplotlib

    def __getattr__(name):
        if name not in __all__:
            raise AttributeError(f"module 'runner' has no attribute {name!r}")
        return getattr(importlib.import_module(f"runner.{_HOMES.get(name, 'api.calls')}"), name)

    def __dir__():
        return __all__
