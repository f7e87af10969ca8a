"""Makes a trial's mistakes show before any training."""

from runner.settings import InputError, suggest
from runner.training.trainers import trainer_of
from runner.training.trial import PARTS, SHARED, Trial


def check(trial: Trial) -> Trial:
    """Build every part, read the data and work out every rate. Raises `InputError`, or returns the trial."""
    if trial.is_checked:
        return trial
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
    vars(trial)["is_checked"] = True
    return trial
