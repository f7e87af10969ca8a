"""How much memory a trial takes, and so how many can be stacked."""

import numpy as np

from runner.data.stacked import EVAL_ROWS
from runner.settings import InputError
from runner.training.trial import Trial

COPIES = 5  # of each weight, at most: itself, its gradient and the optimizer's state
CURVE_BYTES = 100_000  # for the points that are yet to be written


def step_bytes(trial: Trial) -> int:
    """Roughly the memory that one step touches."""
    return _bytes(trial, copies=3, rows=min(trial.train.batch_size, trial.train_rows))


def total_bytes(trial: Trial) -> int:
    """All the memory that the trial needs, beside the data and what its cohort shares."""
    order, schedules = 16 * trial.train_rows, 32 * trial.horizon.total_steps
    scoring = 8 * (trial.model.scoring_values(trial.data.load()) + 5 * trial.backend.block_values)
    return 2 * step_bytes(trial) + _bytes(trial, COPIES - 3, 0) + scoring + order + schedules + CURVE_BYTES


def shared_bytes(trial: Trial) -> int:
    """What a cohort holds once: the data, and the blocks of it that scoring works on."""
    data = trial.data.load()
    rows = len(data.raw.x)
    return (
        rows * (data.encoding.features + 1) * np.dtype(trial.backend.dtype).itemsize
        + 16 * EVAL_ROWS * data.encoding.features
    )


def most_in(memory: int, trial: Trial, cohorts: int = 1) -> int:
    """The size for each of `cohorts` that share `memory`. Raises `InputError` if even one trial does not fit."""
    data, own = shared_bytes(trial), total_bytes(trial)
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
