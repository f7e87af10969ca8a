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
        getattr(trial, "kind" if name == "model" else name)
    if trial.function:
        _check_function(trial)
    elif not trial.data.load().encoding.features:
        raise InputError("data=rows and data=none hold no data, and so serve only model=function")
    else:
        total_bytes(trial)  # which refuses data that does not suit the model
    _ = trial.metrics, trial.horizon
    try:
        trial.rates(), trial.momenta()
    except InputError:
        raise
    except (Exception, SystemExit):
        pass  # the user's own code raised: that fails this one trial, in the loop
    return trial


def _check_function(trial: Trial) -> None:
    if trial.schedule.reads_scores:
        raise InputError(
            "this schedule, like plateau, follows validation scores, but a function gets all its rates before it "
            "starts: choose another, or use your framework's own scheduler within the function"
        )
    if trial.train.keep != "last":
        raise InputError("train.keep cannot reach a function's weights: keep the best ones within the function")
