"""The training loop: takes a cohort from its last checkpoints to its results."""

import collections
import contextlib
import time
import traceback
from collections.abc import Sequence

import numpy as np

from runner.models.base import Scores
from runner.records.files import StorageError
from runner.records.folder import Outcome
from runner.settings import Array
from runner.training.recorder import Recorder
from runner.training.stacked.cohort import Cohort, State
from runner.training.stacked.keepers import Completion, Keeper
from runner.training.stop import Interrupted, Stop

# An untrained model's loss is near 1. A squared error gets more room, since one outlying target can make it large.
LOSS_LIMIT, SQUARED_LOSS_LIMIT = 1e3, 1e6
CHUNK_SECONDS = 0.1
FLUSH_SECONDS = 0.5
MAX_CHUNK_STEPS = 1024


def train(keeper: Keeper, places: Sequence[int], stop: Stop) -> None:
    """Train those of the keeper's trials, which can be stacked, until each has a result or, on `stop`, a checkpoint."""
    with keeper.trials[0].backend.active():
        _train_apart(keeper, places, stop)


def _train_apart(keeper: Keeper, places: Sequence[int], stop: Stop) -> None:
    """Keep one trial's exception, such as from a user's schedule or optimizer, from ending the others.

    A cohort that runs out of memory is halved in the same way, until its parts fit.
    """
    by_step = collections.defaultdict[int, dict[int, State | None]](dict)
    for place in places:  # a kill between two checkpoints of a cohort leaves its trials at different steps
        if not keeper.is_finished(place):
            state = keeper.start(place)
            by_step[int(state["step"]) if state else 0][place] = state
    for group in by_step.values():
        together = list(group)
        error = _attempt(keeper, group, stop)
        if error and len(together) == 1:
            keeper.fail(together[0], error)
        elif error:  # nothing says whose fault it was, so halve the suspects
            _train_apart(keeper, together[: len(together) // 2], stop)
            _train_apart(keeper, together[len(together) // 2 :], stop)


def _attempt(keeper: Keeper, group: dict[int, State | None], stop: Stop) -> str | None:
    """Train one cohort. An error comes back as text, since its traceback would keep the cohort's arrays in memory."""
    trials = [keeper.trials[place] for place in group]
    states = [state for state in group.values() if state and int(state["step"])]
    try:
        _Loop(keeper, list(group), Cohort(trials, states), stop).run()
    except StorageError:
        raise
    except (Exception, SystemExit):
        return traceback.format_exc()
    return None


class _Loop:
    def __init__(self, keeper: Keeper, places: list[int], cohort: Cohort, stop: Stop) -> None:
        self.keeper = keeper
        self.places = places  # among the keeper's trials, of those that are still training
        self.cohort = cohort
        self.stop = stop
        self.recorder = Recorder()
        self.began = self.flushed = self.saved = time.monotonic()

    def run(self) -> None:
        trial = self.cohort.trial
        total, every = trial.horizon.total_steps, trial.eval_every
        limit = LOSS_LIMIT if self.cohort.data.encoding.classes else SQUARED_LOSS_LIMIT
        reads_scores = trial.train.keep == "best" or any(each.schedule.reads_scores for each in self.cohort.trials)
        evaluates = reads_scores or bool(self.keeper.curves(self.places))  # or else only the last score counts
        chunk = 1
        with contextlib.suppress(Interrupted), contextlib.closing(self):
            while self.places and self.cohort.step < total:
                self._pause()
                start, began = self.cohort.step, time.monotonic()
                count = min(chunk, total - start, every - start % every)
                curves = self.cohort.advance(count)
                chunk = _next_chunk(count, time.monotonic() - began)
                self.recorder.add(start, curves)
                self._drop_diverged(start, ~(curves["train/loss"] < limit))
                if evaluates and self.places and self.cohort.step % every == 0 and self.cohort.step < total:
                    self._evaluate()
            if self.places:
                self._finish()

    def close(self) -> None:
        del self.cohort  # its scorer holds this loop, so both would wait for the collector
        self.recorder.wait()

    def _pause(self) -> None:
        """Write what is due, and on a signal checkpoint and leave."""
        now, stopping = time.monotonic(), bool(self.stop)
        saving = stopping or now - self.saved >= self.cohort.trial.train.checkpoint_seconds
        if saving or now - self.flushed >= FLUSH_SECONDS:
            self._flush()
            self.keeper.note_progress(self.cohort.step)
            self.flushed = now
        if saving:
            self.recorder.wait()
            self.keeper.save_checkpoints(dict(zip(self.places, self.cohort.states(), strict=True)))
            self.saved = time.monotonic()
        if stopping:
            raise Interrupted

    def _flush(self, last_steps: dict[int, int] | None = None) -> Recorder:
        return self.recorder.flush(self.keeper.curves(self.places), last_steps)

    def _evaluate(self) -> None:
        scores = self.cohort.evaluate()
        self.recorder.add(self.cohort.step - 1, scores)
        self._drop_diverged(self.cohort.step - 1, self._not_finite(scores))

    def _not_finite(self, scores: Scores) -> Array:
        """Which trials have a validation score that is not finite, as (1, K)."""
        names = [metric.val for metric in self.cohort.trial.offered if metric.val in scores]
        return np.array([~np.isfinite([scores[name] for name in names]).all(axis=0)])

    def _drop_diverged(self, start: int, diverged: Array) -> None:
        columns = self._end_diverged(start, diverged)
        if 0 < len(columns) < len(self.cohort.trials):
            self.cohort.keep(columns)

    def _end_diverged(self, start: int, diverged: Array) -> list[int]:
        """End each trial at the first step marked in `diverged` (steps, K). Returns the columns of the others."""
        has_diverged = diverged.any(axis=0)
        last_steps = {k: start + int(diverged[:, k].argmax()) for k in np.flatnonzero(has_diverged).tolist()}
        columns: list[int] = np.flatnonzero(~has_diverged).tolist()
        if last_steps:
            self._flush(last_steps).wait()
            for column, step in last_steps.items():
                self.keeper.diverge(self.places[column], step)
            self.places = [self.places[column] for column in columns]
        return columns

    def _finish(self) -> None:
        cohort, last_step = self.cohort, self.cohort.step - 1
        cohort.scorer.pause_with(self._pause)  # a likelihood can take longer than the training did
        evaluated, final = cohort.evaluate(), cohort.final_scores()
        self.recorder.add(last_step, final | evaluated)  # a curve ends with the last weights' score, kept or not
        columns = self._end_diverged(last_step, self._not_finite(final | evaluated))
        self._flush().wait()
        seconds = (time.monotonic() - self.began) / len(cohort.trials)
        completions = []
        for place, column in zip(self.places, columns, strict=True):
            scores = {name: float(values[column]) for name, values in (evaluated | final).items()}
            completions.append(Completion(place, column, Outcome("completed", last_step, scores, seconds=seconds)))
        self.keeper.complete(cohort, completions)


def _next_chunk(steps: int, seconds: float) -> int:
    """As many steps as take `CHUNK_SECONDS`, at the pace of the last ones."""
    return max(1, min(int(steps * CHUNK_SECONDS / (seconds + 1e-6)), MAX_CHUNK_STEPS))
