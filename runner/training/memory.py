"""How much memory a trial takes, and so how many can be stacked."""

import numpy as np

from runner.models.base import EVAL_ROWS
from runner.settings import InputError
from runner.training.trial import Trial

COPIES = 5  # of each weight, at most: itself, its gradient and the optimizer's state


def step_bytes(trial: Trial) -> int:
    """Roughly the memory that one step touches."""
    return _bytes(trial, copies=3, rows=min(trial.train.batch_size, trial.train_rows))


def total_bytes(trial: Trial) -> int:
    """A generous estimate of all the memory that the trial needs, beside the data."""
    order, schedules = 8 * trial.train_rows, 32 * trial.horizon.total_steps
    return 2 * step_bytes(trial) + _bytes(trial, COPIES - 3, EVAL_ROWS) + order + schedules


def most_in(memory: int, trial: Trial, cohorts: int = 1) -> int:
    """The size for each of `cohorts` that share `memory`. Raises `InputError` if even one trial does not fit."""
    if trial.function:
        return 1
    data, own = trial.data.load().train.x.size * np.dtype(trial.backend.dtype).itemsize, total_bytes(trial)
    if data + own > memory:
        raise InputError(
            f"one trial would need about {(data + own) / 1e9:,.1f} GB, and the backend has "
            f"{memory / 1e9:,.1f} GB: lower model.hidden or train.batch_size"
        )
    own += data * (trial.data.replicate is not None)  # it may bring a split of its own
    return max(min(trial.backend.cohort_size(step_bytes(trial)), (memory // cohorts - data) // own), 1)


def _bytes(trial: Trial, copies: int, rows: int) -> int:
    shapes = trial.model.shapes(trial.data.load()).values()
    weights, widths = sum(r * c for r, c in shapes), sum(r + c for r, c in shapes if r > 1)
    return (copies * weights + rows * widths) * np.dtype(trial.backend.dtype).itemsize
