"""The training loop: takes a cohort from its folders' last checkpoints to their results."""

import collections
import time
import traceback
from collections.abc import Mapping, Sequence

import numpy as np

from runner.records.run_folder import Result
from runner.records.weights import save_weights
from runner.settings import Array, InputError
from runner.training.cohort import Cohort, Member, State
from runner.training.recorder import Recorder
from runner.training.run import Run
from runner.training.stop import Stop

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
            _Loop(together, cohort).run(stop)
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
    def __init__(self, runs: Sequence[Run], cohort: Cohort) -> None:
        self.folders, self.cohort, self.recorder = [run.folder for run in runs], cohort, Recorder()

    def run(self, stop: Stop) -> None:
        trial, chunk = self.cohort.trial, 1
        total, every = trial.horizon.total_steps, trial.eval_every
        limit = LOSS_LIMIT if self.cohort.data.encoding.classes else SQUARED_LOSS_LIMIT
        flushed = saved = time.monotonic()
        while self.folders and not stop:
            start, began = self.cohort.step, time.monotonic()
            count = min(chunk, total - start, every - start % every)
            curves = self.cohort.advance(count)
            now = time.monotonic()
            chunk = int(np.clip(count * CHUNK_SECONDS / (now - began + 1e-6), 1, MAX_CHUNK_STEPS))
            self.recorder.add(start, curves)
            self._drop_diverged(start, ~(curves["train/loss"] < limit))
            if self.folders and (self.cohort.step % every == 0 or self.cohort.step == total):
                self._evaluate(is_last=self.cohort.step == total)
            if self.folders and now - saved >= trial.train.checkpoint_seconds:
                self._checkpoint()
                saved = time.monotonic()
            elif now - flushed >= FLUSH_SECONDS:
                self.recorder.flush(self.folders)
                flushed = now
        if self.folders:
            self._checkpoint()

    def _evaluate(self, *, is_last: bool) -> None:
        step, scores = self.cohort.step - 1, self.cohort.evaluate()
        if is_last:
            scores |= self.cohort.final_scores()
        self.recorder.add(step, scores)
        broken = [~np.isfinite(values) for name, values in scores.items() if name.startswith("val/")]
        kept = self._drop_diverged(step, np.any(broken, axis=0)[None])
        if is_last and kept:
            self._finish(step, {name: values[kept] for name, values in scores.items()})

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

    def _checkpoint(self) -> None:
        self.recorder.flush(self.folders)
        for folder, state in zip(self.folders, self.cohort.states(), strict=True):
            folder.save_checkpoint(state)

    def _finish(self, step: int, scores: Mapping[str, Array]) -> None:
        self.recorder.flush(self.folders)
        cohort = self.cohort
        weights = {name: cohort.backend.host(values) for name, values in cohort.weights.items()}
        for k, folder in enumerate(self.folders):
            own = {name: values[k] for name, values in weights.items()}
            save_weights(folder.weights, cohort.trial.model, cohort.data.encoding, own)
            folder.finish(Result("completed", step, {name: float(values[k]) for name, values in scores.items()}))
        self.folders = []
