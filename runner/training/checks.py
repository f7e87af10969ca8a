"""Makes a trial's mistakes show before any training."""

from runner.settings import InputError, suggest
from runner.training.memory import total_bytes
from runner.training.trial import PARTS, SHARED, Trial


def check(trial: Trial) -> Trial:
    """Build every part, read the data and work out every rate. Raises `InputError`, or returns the trial."""
    known = {*SHARED, *PARTS, "seed", "metric"}
    for key in trial.config.keys() - known:
        raise InputError(f"{key} is not a setting. {suggest(str(key), known)}")
    for name in (*PARTS, "seed"):
        getattr(trial, name)
    _ = total_bytes(trial), trial.metrics  # these refuse what does not suit the data
    try:
        trial.rates(), trial.momenta()
    except InputError:
        raise
    except (Exception, SystemExit):
        pass  # the user's own code raised: that fails this one trial, in the loop
    return trial
