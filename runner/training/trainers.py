"""The seam between a study and whatever trains its trials.

A new model that gives gradients needs no trainer of its own: subclass `runner.models.base.Model`, and it is stacked. A
new way of training is a `Program`, for its settings, and a `Trainer`, listed here under the program's `kind`.
"""

from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

from runner.settings import InputError, suggest
from runner.training.own import fit, script
from runner.training.run import Run
from runner.training.stacked import trainer as stacked
from runner.training.stacked.memory import most_in
from runner.training.stop import Stop
from runner.training.trial import PARTS, SHARED, Trial


class Trainer(NamedTuple):
    check: Callable[[Trial], None]  # raises `InputError` if the trial cannot be trained
    train: Callable[[Sequence[Run], Stop], None]  # one cohort, until each run has an outcome or the flag is set
    cohort_key: Callable[[Trial], Hashable] = lambda trial: trial.kind  # equal for trials that may share a cohort
    capacity: Callable[[int, Trial, int], int] = lambda memory, trial, cohorts: 1  # of each cohort in that memory


_STACKED = Trainer(stacked.check, stacked.train, stacked.cohort_key, most_in)
_OF_PROGRAMS = {"command": Trainer(script.check, script.train), "function": Trainer(fit.check, fit.train)}


def trainer_of(trial: Trial) -> Trainer:
    return _STACKED if trial.stacks else _OF_PROGRAMS[trial.kind]


def check(trial: Trial) -> Trial:
    """Build every part, read the data and work out every rate, so that a mistake raises `InputError` before training.

    Returns the trial with what was found out, which its copies then need not find out again.
    """
    known = {*SHARED, *PARTS, "seed", "metric"}
    if unknown := sorted(map(str, trial.config.keys() - known)):
        raise InputError(f"{unknown[0]} is not a setting. {suggest(unknown[0], known)}")
    trial.build_parts()
    trainer_of(trial).check(trial)
    _ = trial.metrics, trial.horizon
    try:
        trial.rates()
        trial.momenta()
    except InputError:
        raise
    except (Exception, SystemExit):
        pass  # the user's own code raised: that fails this one trial, in the loop
    return trial.knowing(fingerprint=trial.fingerprint, kind=trial.kind, offered=trial.offered, code=trial.code)
