"""`schedule`: our rates, for a training loop of the user's own."""

from typing import Any

from runner.config.choices import choice
from runner.schedules import Horizon, Momentum, Schedule
from runner.schedules.rates import Rates, Recipe, checked_steps
from runner.settings import BelowOne, Count, InputError, build, checked


def schedule(
    name: str | Schedule,
    /,
    *,
    steps: int,
    steps_per_epoch: int | None = None,
    momentum: str | Momentum = "constant",
    top_momentum: float = 0.9,
    **settings: Any,
) -> Rates:
    """The rates of the choice `name` with its `settings`, over `steps`.

    >>> schedule("wsd", steps=5, max_lr=2, stable_fraction=0.6).values
    array([2., 2., 2., 2., 1.])
    """
    if isinstance(name, Schedule) and settings:
        raise InputError(f"{', '.join(settings)} must be given to {type(name).__name__} itself")
    steps = checked_steps(steps)
    shape = name if isinstance(name, Schedule) else build("schedule", choice("schedule", name, settings), Schedule)
    moves = momentum if isinstance(momentum, Momentum) else build("momentum", choice("momentum", momentum), Momentum)
    if shape.reads_scores:
        raise InputError(f"{name} follows validation scores, so its rates cannot be known beforehand")
    if shape.unit == "epoch" and steps_per_epoch is None:
        raise InputError("this schedule counts in epochs: give steps_per_epoch")
    horizon = Horizon(steps, checked("steps_per_epoch", steps_per_epoch or steps, Count))
    return Recipe(shape, moves, checked("top_momentum", top_momentum, BelowOne)).rates(horizon)
