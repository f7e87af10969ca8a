"""From the scores that a user's code gave to its trial's outcome."""

import math
from collections.abc import Mapping

from runner.records.folder import Outcome
from runner.schedules import Momentum
from runner.schedules.rates import Rates
from runner.training.recorder import Recorder
from runner.training.run import Run
from runner.training.trial import Trial


def has_diverged(trial: Trial, scores: Mapping[str, float]) -> bool:
    """Only the score that ranks can tell. Code that stops at a loss which is not finite may leave that score out."""
    metric = trial.metrics[0]
    if metric.val not in scores:
        return not all(map(math.isfinite, scores.values()))
    return not all(math.isfinite(scores[name]) for name in (metric.val, metric.test) if name in scores)


def completed(step: int, scores: Mapping[str, float], warnings: list[str], seconds: float) -> Outcome:
    broken = [name for name, value in scores.items() if not math.isfinite(value)]
    warnings = warnings + [f"{name} is not finite. It does not rank, so that is no divergence" for name in broken]
    return Outcome("completed", step, dict(scores), warnings=warnings, seconds=seconds)


def record_rates(run: Run, rates: Rates) -> None:
    points, recorder = run.folder.points, Recorder(replays=False)
    recorder.add(0, {"lr": rates.values[:, None]})
    if type(run.trial.momentum) is not Momentum and not len(points.curve("momentum")[0]):
        recorder.add(0, {"momentum": rates.momenta[:, None]})
    recorder.flush([points]).wait()
