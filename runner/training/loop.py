"""The training loop: takes a cohort from its folders' last checkpoints to their results."""

import collections
import contextlib
import time
import traceback
from collections.abc import Sequence

import numpy as np

from runner.data.base import Dataset
from runner.models.base import Model, Scores
from runner.records.files import StorageError
from runner.records.folder import Outcome
from runner.records.weights import save_weights
from runner.settings import Array, InputError
from runner.training.cohort import Cohort, State
from runner.training.fit import fit
from runner.training.recorder import Recorder
from runner.training.run import Run
from runner.training.stop import Interrupted, Stop

# An untrained model's loss is near 1. A squared error gets more room, since one outlying target can make it large.
LOSS_LIMIT, SQUARED_LOSS_LIMIT = 1e3, 1e6
CHUNK_SECONDS = 0.1
FLUSH_SECONDS = 0.5
MAX_CHUNK_STEPS = 1024


def train(runs: Sequence[Run], stop: Stop) -> None:
    """Train runs that can be stacked until each has a result or, on `stop`, a checkpoint."""
    if stop:
        return
    if runs[0].trial.data.load().fingerprint != runs[0].trial.fingerprint:
        raise InputError("the data changed after this command began")
    for run in runs:
        run.begin()
    with runs[0].folder.lock():
        if not runs[0].trial.function:
            with runs[0].trial.backend.active():
                _train_apart(runs, stop)
        elif not runs[0].folder.is_finished:
            fit(runs[0], stop)


def _train_apart(runs: Sequence[Run], stop: Stop) -> None:
    """Keep one trial's exception, such as from a user's schedule or optimizer, from ending the others."""
    by_step = collections.defaultdict[int, list[tuple[Run, State | None]]](list)
    for run in runs:  # a kill between two checkpoints of a cohort leaves its trials at different steps
        if not run.folder.is_finished:
            state = run.folder.checkpoint()
            by_step[int(state["step"]) if state else 0].append((run, state))
    for group in by_step.values():
        together, states = [run for run, _ in group], [state for _, state in group if state]
        try:
            _Loop(together, Cohort([run.trial for run in together], states), stop).run()
        except StorageError:
            raise
        except (Exception, SystemExit):
            if len(together) == 1:
                folder = together[0].folder
                folder.finish(Outcome("failed", folder.outcome().step, error=traceback.format_exc()))
            else:  # nothing says whose fault it was, so halve the suspects
                _train_apart(together[: len(together) // 2], stop)
                _train_apart(together[len(together) // 2 :], stop)


class _Loop:
    def __init__(self, runs: Sequence[Run], cohort: Cohort, stop: Stop) -> None:
        self.folders, self.cohort, self.stop = [run.folder for run in runs], cohort, stop
        self.recorder = Recorder()
        self.began = self.flushed = self.saved = time.monotonic()

    def run(self) -> None:
        trial, chunk = self.cohort.trial, 1
        total, every = trial.horizon.total_steps, trial.eval_every
        limit = LOSS_LIMIT if self.cohort.data.encoding.classes else SQUARED_LOSS_LIMIT
        with contextlib.suppress(Interrupted), contextlib.closing(self):
            while self.folders and (start := self.cohort.step) < total:
                self._pause()
                count, began = min(chunk, total - start, every - start % every), time.monotonic()
                curves = self.cohort.advance(count)
                chunk = int(np.clip(count * CHUNK_SECONDS / (time.monotonic() - began + 1e-6), 1, MAX_CHUNK_STEPS))
                self.recorder.add(start, curves)
                self._drop_diverged(start, ~(curves["train/loss"] < limit))
                if self.folders and self.cohort.step % every == 0 and self.cohort.step < total:
                    self._note(self.cohort.evaluate())
            if self.folders:
                self._finish()

    def close(self) -> None:
        vars(self).pop("cohort", None)  # its scorer holds this loop, so both would wait for the collector
        self.recorder.wait()

    def _pause(self) -> None:
        """Write what is due, and on a signal checkpoint and leave."""
        now, stopping = time.monotonic(), bool(self.stop)
        saving = stopping or now - self.saved >= self.cohort.trial.train.checkpoint_seconds
        if saving or now - self.flushed >= FLUSH_SECONDS:
            self.recorder.flush(self.folders)
            self.flushed = now
        if saving:
            self.recorder.wait()
            for folder, state in zip(self.folders, self.cohort.states(), strict=True):
                folder.save_checkpoint(state)
            self.saved = time.monotonic()
        if stopping:
            raise Interrupted

    def _note(self, scores: Scores, *, is_last: bool = False) -> list[int]:
        """Record an evaluation, and return the places of the trials that it did not show to have diverged."""
        self.recorder.add(self.cohort.step - 1, scores)
        broken = [~np.isfinite(scores[metric.val]) for metric in self.cohort.trial.offered if metric.val in scores]
        return self._drop_diverged(self.cohort.step - 1, np.any(broken, axis=0)[None], is_last=is_last)

    def _drop_diverged(self, start: int, diverged: Array, *, is_last: bool = False) -> list[int]:
        """End each trial at the first step marked in `diverged` (steps, K). Returns the places of those that go on."""
        ended = {k: start + int(diverged[:, k].argmax()) for k in np.flatnonzero(diverged.any(axis=0)).tolist()}
        kept = [k for k in range(len(self.folders)) if k not in ended]
        if ended:
            self.recorder.flush(self.folders, ended).wait()
            for k, step in ended.items():
                self.folders[k].finish(Outcome("diverged", step))
            self.folders = [self.folders[k] for k in kept]
            if kept and not is_last:
                trials, states = self.cohort.trials, self.cohort.states()
                del self.cohort  # so that the backend never holds both
                self.cohort = Cohort([trials[k] for k in kept], [states[k] for k in kept])
        return kept

    def _finish(self) -> None:
        cohort, trial = self.cohort, self.cohort.trial
        cohort.scorer.pause_with(self._pause)  # a likelihood can take longer than the training did
        last, final = cohort.evaluate(), cohort.final_scores()
        kept = self._note(final | last, is_last=True)  # a curve ends with the last weights' score, whichever are kept
        self.recorder.flush(self.folders).wait()
        weights = {name: cohort.backend.host(values) for name, values in cohort.kept.items()}
        seconds = (time.monotonic() - self.began) / len(cohort.trials)
        baselines = {data: _baseline(trial.model, data) for data in set(cohort.datasets) if not trial.tuning}
        for k, folder in zip(kept, self.folders, strict=True):
            data, scores = cohort.datasets[k], {name: float(values[k]) for name, values in (last | final).items()}
            save_weights(folder.weights_path, trial.model, data.encoding, {name: x[k] for name, x in weights.items()})
            if cohort.trials[k].data.replicate is not None:
                folder.save_rows(data.rows.test, data.units, cohort.scorer.test_rows[k])
            doubts = trial.model.doubts(scores)
            folder.finish(Outcome("completed", cohort.step - 1, scores, "", doubts, seconds, baselines.get(data, {})))


def _baseline(model: Model, data: Dataset) -> dict[str, float]:
    return {f"test/{name}": score for name, score in model.baseline(data, data.test).items()}
