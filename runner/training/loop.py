"""The training loop: takes a cohort from its folders' last checkpoints to their results."""

import collections
import contextlib
import time
import traceback
from collections.abc import Sequence

import numpy as np

from runner.models.base import Scores
from runner.records.run_folder import Result
from runner.records.weights import save_weights
from runner.settings import Array, InputError
from runner.training.cohort import Cohort, Member, State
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
    if runs[0].trial.data.load().fingerprint != runs[0].provenance["data_fingerprint"]:
        raise InputError("the data changed after this command began")
    for run in runs:
        run.folder.begin(run.job, run.provenance)
    with runs[0].folder.lock(), runs[0].trial.backend.active():
        _train_apart(runs, stop)


def _train_apart(runs: Sequence[Run], stop: Stop) -> None:
    """Keep one trial's exception, such as from a user's schedule or optimizer, from ending the others."""
    by_step = collections.defaultdict[int, list[tuple[Run, Member, State | None]]](list)
    for run in runs:
        if not run.folder.is_finished:
            state = run.folder.checkpoint()
            try:
                member = Member.of(run.trial, state)
            except Exception:
                _fail(run)
            else:  # a kill between two checkpoints of one cohort leaves its trials at different steps
                by_step[int(state["step"]) if state else 0].append((run, member, state))
    for group in by_step.values():
        together = [run for run, _, _ in group]
        try:
            cohort = Cohort([member for _, member, _ in group], [state for _, _, state in group if state])
            _Loop(together, cohort, stop).run()
        except (OSError, MemoryError):  # the machine's fault: `resume` should try these trials again
            raise
        except Exception:
            if len(together) == 1:
                _fail(together[0])
            else:  # nothing says whose fault it was, so halve the suspects
                _train_apart(together[: len(together) // 2], stop)
                _train_apart(together[len(together) // 2 :], stop)


def _fail(run: Run) -> None:
    run.folder.finish(Result("failed", run.folder.result().step, error=traceback.format_exc()))


class _Loop:
    def __init__(self, runs: Sequence[Run], cohort: Cohort, stop: Stop) -> None:
        self.folders, self.cohort, self.stop = [run.folder for run in runs], cohort, stop
        self.recorder = Recorder()
        self.flushed = self.saved = time.monotonic()

    def run(self) -> None:
        trial, chunk = self.cohort.trial, 1
        total, every = trial.horizon.total_steps, trial.eval_every
        limit = LOSS_LIMIT if self.cohort.data.encoding.classes else SQUARED_LOSS_LIMIT
        with contextlib.suppress(Interrupted):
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
                self.cohort.stack.pause = self._pause  # a likelihood can take longer than the training did
                self._finish(self._note(self.cohort.evaluate() | self.cohort.final_scores()))

    def _pause(self) -> None:
        """Write what is due, and on a signal checkpoint and leave."""
        now, stopping = time.monotonic(), bool(self.stop)
        saving = stopping or now - self.saved >= self.cohort.trial.train.checkpoint_seconds
        if saving or now - self.flushed >= FLUSH_SECONDS:
            self.recorder.flush(self.folders)
            self.flushed = now
        if saving:
            for folder, state in zip(self.folders, self.cohort.states(), strict=True):
                folder.save_checkpoint(state)
            self.saved = time.monotonic()
        if stopping:
            raise Interrupted

    def _note(self, scores: Scores) -> Scores:
        """Record an evaluation, and return the scores of the trials that it did not show to have diverged."""
        self.recorder.add(self.cohort.step - 1, scores)
        broken = [~np.isfinite(values) for name, values in scores.items() if name.startswith("val/")]
        kept = self._drop_diverged(self.cohort.step - 1, np.any(broken, axis=0)[None])
        return {name: values[kept] for name, values in scores.items()}

    def _drop_diverged(self, start: int, diverged: Array) -> list[int]:
        """End each trial at the first step marked in `diverged` (steps, K). Returns the places of those that go on."""
        ended = {k: start + int(diverged[:, k].argmax()) for k in np.flatnonzero(diverged.any(axis=0)).tolist()}
        kept = [k for k in range(len(self.folders)) if k not in ended]
        if ended:
            self.recorder.flush(self.folders, ended)
            for k, step in ended.items():
                self.folders[k].finish(Result("diverged", step))
            self.folders = [self.folders[k] for k in kept]
            if kept:
                self.cohort = self.cohort.subset(kept)
        return kept

    def _finish(self, scores: Scores) -> None:
        self.recorder.flush(self.folders)
        cohort = self.cohort
        weights = {name: cohort.backend.host(values) for name, values in cohort.weights.items()}
        for k, folder in enumerate(self.folders):
            own = {name: values[k] for name, values in weights.items()}
            save_weights(folder.weights, cohort.trial.model, cohort.data.encoding, own)
            folder.finish(Result("completed", cohort.step - 1, {name: float(x[k]) for name, x in scores.items()}))
