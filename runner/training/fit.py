"""The trainer that calls a user's function, and checks what it returns."""

import contextlib
import functools
import time
import traceback
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from runner import definitions
from runner.models import MLP
from runner.records.files import StorageError
from runner.records.folder import Outcome
from runner.schedules import Momentum
from runner.settings import Array, InputError
from runner.training.digest import digest
from runner.training.handed import Handed, Watched, is_name
from runner.training.recorder import Recorder
from runner.training.run import Run
from runner.training.stop import Interrupted, Stop
from runner.training.trainer import Trainer
from runner.training.trial import Trial

_REMEDY = "step trial.schedule.torch(optimizer) after each update, give optax trial.schedule.optax(), or call it"


class FunctionTrainer(Trainer):
    def check(self, trial: Trial) -> None:
        if trial.schedule.reads_scores:
            raise InputError(
                "this schedule, like plateau, follows validation scores, but a function gets all its rates before it "
                "starts: choose another, or use your framework's own scheduler within the function"
            )
        if trial.train.keep != "last":
            raise InputError("train.keep cannot reach a function's weights: keep the best ones within the function")

    def train(self, runs: Sequence[Run], stop: Stop) -> None:
        for run in runs:
            if not run.folder.is_finished:
                fit(run, stop)


def fit(run: Run, stop: Stop) -> None:
    """A function has no checkpoint, so a signal ends it at once, and it starts anew."""
    trial, folder = run.trial, run.folder
    path = trial.config["model"]["fn"]
    function = definitions.find(path)
    if not _first_digest(path).startswith(trial.code.partition("-")[0]):
        raise InputError("your function changed after this command began: put it back, and resume")
    folder.points.cut(0)
    began, last = time.monotonic(), trial.horizon.total_steps - 1
    with contextlib.suppress(Interrupted):
        try:
            handed = Handed(run, stop)
            with stop.at_once():
                returned = function(handed)
        except (StorageError, InputError):
            raise
        except (Exception, SystemExit):
            return folder.finish(Outcome("failed", folder.outcome().step, error=traceback.format_exc()))
        handed._flush()
        rows, doubts = _checked(returned, trial), _unread(handed.schedule, trial)
        scores = {name: float(values.mean()) for name, values in rows.items()}
        _record(run, scores)
        if not np.isfinite(list(scores.values())).all():
            return folder.finish(Outcome("diverged", last))
        _save_rows(run, rows)
        outcome = Outcome("completed", last, scores, "", doubts, time.monotonic() - began)
        return folder.finish(replace(outcome, baseline=_baseline(trial, scores)))


@functools.cache
def _first_digest(path: str) -> str:
    return digest(definitions.find(path))


def _checked(returned: Any, trial: Trial) -> dict[str, Array]:
    """Each score as a number, or as a value for each row."""
    metric, data = trial.metrics[0], trial.data.load()
    example = f'as in {{"{metric.val}": a number, "{metric.test}": a value for each test row}}'
    if not isinstance(returned, Mapping):
        raise InputError(f"your function returned {type(returned).__name__}. It must return its scores, {example}")
    scores = {}
    for name, value in returned.items():
        if not is_name(name):
            raise InputError(f"your function returned the name {name!r}: use letters, digits and _-./: {example}")
        try:
            scores[name] = values = np.array(value.tolist() if hasattr(value, "tolist") else value, float).squeeze()
        except (TypeError, ValueError):
            raise InputError(f"your function's {name} is a {type(value).__name__}. Return numbers, {example}") from None
        split = name.partition("/")[0]
        wanted = len(getattr(data.rows, split)) if split in ("val", "test") else 0
        if value is None or values.ndim > 1 or not values.size or (values.ndim and wanted not in (0, len(values))):
            raise InputError(
                f"your function's {name} {'is None' if value is None else f'has the shape {values.shape}'}. Return one "
                f"number, or one for each of the {f'{wanted:,} ' * bool(wanted)}{split} rows in order, not each batch"
            )
    is_finite = all(np.isfinite(values).all() for values in scores.values())
    for name in [name for name in (metric.val, metric.test) if name not in scores and is_finite]:
        raise InputError(
            f"your function returned no {name}, only {', '.join(scores) or 'an empty mapping'}. "
            f"Return it, {example}, or set metric=val/NAME to rank by another score"
        )
    return scores


def _unread(schedule: Watched, trial: Trial) -> list[str]:
    asked, moves = set(schedule.asked), np.ptp(trial.rates()) > 0
    if "torch" in asked and moves and schedule.furthest < len(schedule) // 2:
        return [f"your function used only {schedule.furthest + 1:,} of its {len(schedule):,} rates: {_REMEDY}"]
    if "values" in asked or ("peak" in asked and not moves):
        return []
    if "peak" in asked:
        return [f"your function read only the peak of its schedule, and so did not follow it: {_REMEDY}"]
    mistake = f"your function never read the rates of trial.schedule: {_REMEDY}"
    if "candidate" in trial.tags:
        raise InputError(mistake)
    return [mistake]


def _record(run: Run, scores: Mapping[str, float]) -> None:
    """The rates, and each score unless the function has logged it at the last step or later."""
    trial, points, recorder = run.trial, run.folder.points, Recorder(replays=False)
    curves = {"lr": trial.rates()} | ({} if type(trial.momentum) is Momentum else {"momentum": trial.momenta()})
    logged, last = points.names(), trial.horizon.total_steps - 1
    recorder.add(0, {name: values[:, None] for name, values in curves.items() if name not in logged})
    new = [name for name in scores if name not in logged or points.curve(name)[0].max() < last]
    recorder.add(last, {name: np.array([scores[name]]) for name in new})
    recorder.flush([points]).wait()


def _save_rows(run: Run, scores: Mapping[str, Array]) -> None:
    data, ranking = run.trial.data.load(), scores[run.trial.metrics[0].test]
    if run.trial.data.replicate is not None and ranking.ndim:
        rows, units = (data.rows.test, data.units) if len(data.units) else [np.arange(len(ranking))] * 2
        run.folder.save_rows(rows, units, {run.trial.metrics[0].test: ranking})


def _baseline(trial: Trial, scores: Mapping[str, float]) -> dict[str, float]:
    """A function's loss may be anything, but accuracy has one meaning."""
    data = trial.data.load()
    if not (data.encoding.classes and "test/accuracy" in scores):
        return {}
    return {"test/accuracy": MLP().baseline(data, data.test)["accuracy"]}
