"""From the scores that a user's code gave to its trial's outcome."""

import contextlib
import math
from collections.abc import Iterator, Mapping, Sequence

from runner.logs.printed import last_lines
from runner.logs.scores import Summary, summarise
from runner.records.folder import OUTPUT, Folder, Outcome
from runner.schedules import Momentum
from runner.schedules.rates import Rates
from runner.settings import InputError
from runner.training.recorder import Recorder
from runner.training.run import Run
from runner.training.trial import Trial


@contextlib.contextmanager
def failing_on_mistakes(run: Run) -> Iterator[None]:
    """A mistake that only training shows ends the command, and its trial has failed."""
    try:
        yield
    except InputError as error:
        step = run.folder.outcome().step
        run.folder.finish(Outcome("failed", step, error=f"{error}\n{last_words(run.folder)}", cause="input"))
        raise


def last_words(folder: Folder) -> str:
    """What a script put out before it ended."""
    if not (folder.path / OUTPUT).exists():
        return ""
    with (folder.path / OUTPUT).open("rb") as file:
        lines = last_lines(file)
    return f"The end of {folder.path / OUTPUT}:\n{lines}\n" if lines else ""


def has_diverged(trial: Trial, scores: Mapping[str, float]) -> bool:
    """Only the score that ranks can tell. Code that stops at a loss which is not finite may leave that score out."""
    metric = trial.metrics[0]
    if metric.val not in scores:
        return not all(map(math.isfinite, scores.values()))
    return not all(math.isfinite(scores[name]) for name in (metric.val, metric.test) if name in scores)


def summarised(trial: Trial, summary: Summary, curves: Mapping[str, Sequence[float]]) -> dict[str, float]:
    """The validation score of its curve. The best test score is that of the best validation score, or else the last."""
    metric = trial.metrics[0]
    scores = {name: summarise(curve, summary, maximize=metric.maximize) for name, curve in curves.items()}
    if summary == "best" and (tests := curves.get(metric.test)):
        validations = curves.get(metric.val, ())
        is_paired = len(validations) == len(tests) and math.isfinite(scores[metric.val] + tests[-1])
        scores[metric.test] = tests[validations.index(scores[metric.val]) if is_paired else -1]
    return scores


def completed(step: int, scores: Mapping[str, float], seconds: float) -> Outcome:
    broken = [name for name, value in scores.items() if not math.isfinite(value)]
    warnings = [f"{name} is not finite. It does not rank, so that is no divergence" for name in broken]
    return Outcome("completed", step, dict(scores), warnings=warnings, seconds=seconds)


def record_rates(run: Run, rates: Rates) -> None:
    points, recorder = run.folder.points, Recorder(replays=False)
    recorder.add(0, {"lr": rates.values[:, None]})
    if type(run.trial.momentum) is not Momentum and not len(points.curve("momentum")[0]):
        recorder.add(0, {"momentum": rates.momenta[:, None]})
    recorder.flush([points]).wait()
