"""Short runs, which finish their own schedule."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from runner import definitions
from runner.schedules.shortened import Shortened
from runner.training.trial import SHORTENED, Trial

FEWEST_STEPS = 10  # in a short run
FEWEST_EPOCHS = 5  # of a full run whose short one is in whole epochs


def short_steps(trial: Trial, share: float) -> int:
    """Whole epochs where there are enough, since a user's loop may count those. A run must save half, or stay whole."""
    full, epochs = trial.horizon.total_steps, trial.train.epochs or 0
    unit = trial.horizon.steps_per_epoch if trial.train.steps is None and epochs >= FEWEST_EPOCHS else 1
    short = unit * max(round(full * share / unit), math.ceil(FEWEST_STEPS / unit))
    return short if 2 * short <= full and trial.shortens else full


def shortened(trial: Trial, share: float) -> Trial:
    """The config keeps the schedule's own keys, which the user's code may read."""
    config, steps = trial.config, short_steps(trial, share)
    full, epoch = trial.horizon.total_steps, trial.horizon.steps_per_epoch
    length = {"epochs": steps // epoch} if trial.train.steps is None and steps % epoch == 0 else {"steps": steps}
    changes = {
        "train": config["train"] | length,
        "schedule": _scaled(config["schedule"], "warmup_steps", steps, full),
        "momentum": _scaled(config["momentum"], "ramp_steps", steps, full),
        SHORTENED: {
            "_target_": definitions.path_of(Shortened),
            "max_lr": config["optimizer"]["lr"],
            "full": config["schedule"],
            "full_steps": full,
            "full_epoch": epoch,
        },
    }
    settings = {f"train.{key}": str(value) for key, value in length.items()}
    return replace(trial, config=config | changes, settings=trial.settings | settings)


def share_of(trial: Trial) -> float:
    """Of its full run's steps."""
    return float(trial.horizon.total_steps / trial.config[SHORTENED]["full_steps"]) if SHORTENED in trial.config else 1


def _scaled(node: Mapping[str, Any], key: str, steps: int, full: int) -> dict[str, Any]:
    """Always a copy, so that the trial builds that part anew."""
    if not node.get(key):
        return dict(node)
    return {**node, key: max(node[key] * steps // full, 1)}
