"""Short runs, which finish their own schedule. A planned trial has its lengths in a tag, so a reader needs no data."""

import math
from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import Any, NamedTuple, Self

from runner import definitions
from runner.schedules.shortened import Shortened
from runner.training.trainers import trainer_of
from runner.training.trial import SHORTENED, Trial

SHORT_SHARE = Fraction(1, 9)
FEWEST_STEPS = 10  # in a short run
FEWEST_EPOCHS = 5  # of a full run whose short one is in whole epochs
TAG = "lengths"


class Lengths(NamedTuple):
    """In steps."""

    short: int
    full: int
    epoch: int

    @classmethod
    def of(cls, trial: Trial) -> Self:
        return cls(*map(int, trial.tags[TAG].split()))

    @property
    def share(self) -> Fraction:
        return Fraction(self.short, self.full)


def with_lengths(trials: Sequence[Trial]) -> list[Trial]:
    tagged = []
    for trial in trials:
        text = f"{_short_steps(trial)} {trial.horizon.total_steps} {trial.horizon.steps_per_epoch}"
        tagged.append(trial.but(tags=trial.tags | {TAG: text}))
    return tagged


def _short_steps(trial: Trial) -> int:
    """Whole epochs where there are enough, since a user's loop may count those. A run must save half, or stay whole."""
    full, epochs = trial.horizon.total_steps, trial.train.epochs or 0
    unit = trial.horizon.steps_per_epoch if trial.train.steps is None and epochs >= FEWEST_EPOCHS else 1
    short = unit * max(round(full * SHORT_SHARE / unit), math.ceil(FEWEST_STEPS / unit))
    return short if 2 * short <= full and trainer_of(trial).shortens(trial) else full


def shortened(trial: Trial) -> Trial:
    """The config keeps the schedule's own keys, which the user's code may read."""
    lengths, config = Lengths.of(trial), trial.config
    if config["train"].get("steps") is None and lengths.short % lengths.epoch == 0:
        length = {"epochs": lengths.short // lengths.epoch}
    else:
        length = {"steps": lengths.short}
    changes = {
        "train": config["train"] | length,
        "schedule": _scaled(config["schedule"], "warmup_steps", lengths.share),
        "momentum": _scaled(config["momentum"], "ramp_steps", lengths.share),
        SHORTENED: {
            "_target_": definitions.path_of(Shortened),
            "max_lr": config["optimizer"]["lr"],
            "full": config["schedule"],
            "full_steps": lengths.full,
            "full_epoch": lengths.epoch,
        },
    }
    settings = {f"train.{key}": str(value) for key, value in length.items()}
    return trial.but(config=config | changes, settings=trial.settings | settings)


def _scaled(node: Mapping[str, Any], key: str, share: Fraction) -> dict[str, Any]:
    """Always a copy, so that the trial builds that part anew."""
    if not node.get(key):
        return dict(node)
    return {**node, key: max(math.floor(node[key] * share), 1)}
