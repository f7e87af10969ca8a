"""The trainer that calls a user's function, and checks what it returns."""

import contextlib
import sys
import time
import traceback
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from runner import definitions
from runner.models import MLP
from runner.records.files import StorageError
from runner.records.folder import Outcome
from runner.records.points import is_name
from runner.schedules.rates import Rates
from runner.settings import Array, InputError
from runner.training import source
from runner.training.function import Function
from runner.training.own import outcomes
from runner.training.own.curves import CurveWriter
from runner.training.own.function_trial import FunctionTrial
from runner.training.run import Run
from runner.training.stop import Interrupted, Stop
from runner.training.trial import Trial

LENGTH_TOLERANCE = 0.1  # the share of its schedule by which a loop may be off, as by dropping each epoch's last batch


def check(trial: Trial) -> None:
    if trial.schedule.reads_scores:
        raise InputError(
            "this schedule, like plateau, follows validation scores, but a function gets all its rates before it "
            "starts: choose another, or use your framework's own scheduler within the function"
        )
    if trial.train.keep != "last":
        raise InputError("train.keep cannot reach a function's weights: keep the best ones within the function")


def train(runs: Sequence[Run], stop: Stop) -> None:
    """A function has no checkpoint, so a signal ends it at once, and it starts anew."""
    with contextlib.suppress(Interrupted):
        for run in runs:
            if not run.folder.is_finished:
                with outcomes.failing_on_mistakes(run):
                    run.folder.finish(_fit(run, stop))


def _fit(run: Run, stop: Stop) -> Outcome:
    program = run.trial.program
    assert isinstance(program, Function)
    function = _load(program, run.trial.code)
    began, curves = time.monotonic(), CurveWriter(run.folder.points)
    try:
        trial = FunctionTrial(run, curves, stop)
        schedule = trial.schedule
        with contextlib.chdir(program.directory), stop.at_once():
            returned = function(trial)
    except (StorageError, InputError):
        raise
    except (Exception, SystemExit):
        curves.flush()
        return Outcome("failed", run.folder.outcome().step, error=traceback.format_exc())
    curves.flush()

    rows = _as_arrays(returned, run.trial)
    with np.errstate(all="ignore"):
        scores = {name: float(values.mean()) for name, values in rows.items()}
    followed = _followed(schedule)
    last_step = (followed.usage.steps or len(followed)) - 1
    outcomes.record_rates(run, followed)
    _record_scores(curves, last_step, scores)
    if outcomes.has_diverged(run.trial, scores):
        return Outcome("diverged", last_step)
    if run.trial.metrics[0].val not in scores:
        raise InputError(
            f"your function returned no {run.trial.metrics[0].val}, only {', '.join(scores) or 'an empty mapping'}. "
            f"Return it, {_example(run.trial)}, or set metric=val/NAME to rank by another score"
        )
    _require_length(followed, program)
    if program.summary != "last":
        summaries = _summaries(run, program)
        rows |= {name: np.array(score) for name, score in summaries.items()}
        scores |= summaries
    _save_rows(run, rows)
    outcome = outcomes.completed(last_step, scores, time.monotonic() - began)
    return replace(outcome, baseline=_baseline(run.trial, scores))


def _load(program: Function, planned: str) -> Callable[..., Any]:
    """A worker that starts late imports the function's file as it is by then."""
    loaded_before = set(sys.modules)
    function = program.load()
    is_new = getattr(function, "__module__", None) in sys.modules.keys() - loaded_before
    if is_new and source.has_changed(planned, program.digest()):
        raise source.changed_meanwhile(program.kind)
    definitions.publish(function)
    return function


def _example(trial: Trial) -> str:
    metric = trial.metrics[0]
    return f'as in {{"{metric.val}": a number, "{metric.test}": a value for each test row}}'


def _as_arrays(returned: Any, trial: Trial) -> dict[str, Array]:
    """Each score as a number, or as a value for each row."""
    if not isinstance(returned, Mapping):
        kind = type(returned).__name__
        raise InputError(f"your function returned {kind}. It must return its scores, {_example(trial)}")
    scores = {}
    for name, value in returned.items():
        if not is_name(name):
            raise InputError(f"your function returned the name {name!r}: use letters, digits and _-./:")
        mistake = InputError(f"your function's {name} is a {type(value).__name__}. Return numbers, {_example(trial)}")
        if value is None:
            raise mistake
        try:
            scores[name] = np.array(value.tolist() if hasattr(value, "tolist") else value, float).squeeze()
        except (TypeError, ValueError):
            raise mistake from None
        _check_shape(name, scores[name], trial)
    return scores


def _check_shape(name: str, values: Array, trial: Trial) -> None:
    split = name.partition("/")[0]
    count = len(getattr(trial.data.load().rows, split)) if split in ("val", "test") else 0  # 0: any number will do
    if values.ndim == 0 or (values.ndim == 1 and len(values) and count in (0, len(values))):
        return
    rows = f"{count:,} {split} rows" if count else f"{split} rows"
    raise InputError(
        f"your function's {name} has the shape {values.shape}. Return one number, or one for each of the {rows} in "
        "order, not each batch"
    )


def _followed(schedule: Rates) -> Rates:
    """The rates that the function trained at: what `over` last gave it, unless it stepped through others."""
    options = [*reversed(schedule.usage.resized.values()), schedule]
    return next((each for each in options if each.usage.steps is not None), options[0])


def _summaries(run: Run, program: Function) -> dict[str, float]:
    """Of the scores that the function logged as it went."""
    metric, curves = run.trial.metrics[0], {}
    for name in (metric.val, metric.test):
        steps, values = run.folder.points.curve(name)
        if len(steps) > 1:
            curves[name] = values[np.argsort(steps, kind="stable")].tolist()
    if metric.val not in curves:
        raise InputError(f"model.summary={program.summary} needs a curve: log {metric.val} with trial.log as it trains")
    return outcomes.summarised(run.trial, program.summary, curves)


def _require_length(rates: Rates, program: Function) -> None:
    taken, planned = rates.usage.steps, len(rates)
    if taken is None or not np.ptp(rates.values) or abs(taken - planned) <= LENGTH_TOLERANCE * planned + 1:
        return
    if taken < planned and program.stops_early:
        return
    text = (
        f"your function took {taken:,} steps of a schedule that has {planned:,}, so it did not follow that schedule. "
        "Step the scheduler once after each update, and if the number of updates is your trainer's own, as with "
        "gradient accumulation, use trial.schedule.over(that number)"
    )
    if taken < planned:
        text += ". If it stops early on purpose, set model.stops_early=true"
    raise InputError(text)


def _record_scores(curves: CurveWriter, last_step: int, scores: Mapping[str, float]) -> None:
    """Each, unless the function has logged it at the last step or later."""
    logged = curves.points.names()
    for name, score in scores.items():
        if name not in logged or not (curves.points.curve(name)[0] >= last_step).any():
            with contextlib.suppress(ValueError):  # it has logged so many names that there is no room
                curves.add(name, last_step, score, time.time())
    curves.flush()


def _save_rows(run: Run, scores: Mapping[str, Array]) -> None:
    name, data = run.trial.metrics[0].test, run.trial.data.load()
    if run.trial.data.replicate is None or name not in scores or not scores[name].ndim:
        return
    if len(data.units):
        run.folder.save_rows(data.rows.test, data.units, {name: scores[name]})
    else:
        numbers = np.arange(len(scores[name]))
        run.folder.save_rows(numbers, numbers, {name: scores[name]})


def _baseline(trial: Trial, scores: Mapping[str, float]) -> dict[str, float]:
    """A function's loss may be anything, but accuracy has one meaning."""
    data = trial.data.load()
    if not (data.encoding.classes and "test/accuracy" in scores):
        return {}
    return {"test/accuracy": MLP().baseline(data, data.test)["accuracy"]}
