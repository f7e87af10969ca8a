"""The trainer of our own models, which stacks many trials into one cohort."""

from collections.abc import Hashable, Sequence

from runner.schedules import Momentum
from runner.settings import InputError
from runner.training.run import Run
from runner.training.stacked import loop
from runner.training.stacked.keepers import FolderKeeper
from runner.training.stop import Stop
from runner.training.trial import Trial


def check(trial: Trial) -> None:
    if not trial.data.load().encoding.features:
        raise InputError("data=rows and data=none hold no data, and so serve only model=function")
    trial.model.shapes(trial.data.load())  # which refuses data that does not suit the model


def train(runs: Sequence[Run], stop: Stop) -> None:
    loop.train(FolderKeeper(runs), range(len(runs)), stop)


def cohort_key(trial: Trial) -> Hashable:
    source = trial.data.reading(), trial.train_rows  # their splits of it may differ
    scoring = trial.metrics[0], trial.tuning
    updates = trial.optimizer.stack_key, type(trial.momentum) is Momentum
    return trial.model, trial.backend, trial.train, source, scoring, updates
