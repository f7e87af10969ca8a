"""The trainer that runs a user's command, and reads its scores from what it gives out."""

import contextlib
import math
import os
import shutil
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from runner import masking
from runner.data import NoData
from runner.logs import mlruns
from runner.logs.places import is_settled, last_value, most_exact
from runner.logs.printed import Output
from runner.logs.reader import Length, Reader
from runner.logs.scores import is_higher_better
from runner.records.files import storing, write_bytes
from runner.records.folder import OUTPUT, RATES, Outcome
from runner.schedules.rates import Rates
from runner.settings import InputError
from runner.training import source
from runner.training.command import placeholders_in
from runner.training.own import outcomes, placeholders
from runner.training.own.curves import CurveWriter
from runner.training.own.logged import Logs
from runner.training.own.placeholders import command_of
from runner.training.own.process import Process, ending
from runner.training.own.questions import Question, origin
from runner.training.own.script_curves import ScriptCurves
from runner.training.run import Run
from runner.training.stop import Stop
from runner.training.trial import SHORTENED, Trial

POLL_SECONDS = 0.02
GRACE_SECONDS = 2.0  # between SIGTERM and SIGKILL
_SCORED = ("val/", "test/", "train/")  # other names, such as epoch, have only their curves


def check(trial: Trial) -> None:
    command = command_of(trial)
    if not isinstance(trial.data, NoData):
        raise InputError("a command loads its own data: set data=none, and pass any path in its arguments")
    if trial.schedule.reads_scores and "rates" in command.placeholders:
        raise InputError("this schedule, like plateau, follows validation scores, so it has no {rates} beforehand")
    if trial.tuning and "rates" not in command.placeholders:
        raise InputError("a range test raises the rate as it goes, so the command must follow {rates}")
    if command.takes_epochs and trial.train.steps:
        raise InputError("the command counts {epochs}, so set train.epochs and not train.steps, or add {steps}")
    if command.logs and _may_share_logs(trial):
        raise InputError(
            "trials that run at once would read each other's model.logs. Have the script log under {out}, or run "
            "one at a time, with executor.workers=1"
        )
    program = next(iter(placeholders.arguments(trial, Path())), "")
    if shutil.which(program) is None:
        raise InputError(
            f"the command starts with {program!r}, and there is no such program, or it may not be run. No shell "
            "reads the command: give each argument on its own, as in python train.py, and set variables with env"
        )


def train(runs: Sequence[Run], stop: Stop) -> None:
    """A script's checkpoints are its own affair, so after a signal it starts anew."""
    for run in runs:
        with outcomes.failing_on_mistakes(run):
            if not run.folder.is_finished and (outcome := _Attempt(run).train(stop)):
                run.folder.finish(outcome)


class _Attempt:
    def __init__(self, run: Run) -> None:
        self.run, self.trial, self.folder = run, run.trial, run.folder
        self.command, self.metric = command_of(run.trial), run.trial.metrics[0]
        self.judged = self.metric.val, self.metric.test
        names = {name: name for name in self.judged} | dict(self.command.scores or {})
        self.curves = ScriptCurves(
            CurveWriter(self.folder.points), names, has_our_rates="rates" in self.command.placeholders
        )
        self.reader = Reader(names, _length(self.trial), self.curves.add)
        self.logs = Logs(self.folder.out, placeholders.logs(self.trial, self.folder.path))

    def train(self, stop: Stop) -> Outcome | None:
        """None if `stop` ended it."""
        before, digest = _times_of_settings(self.command.command), self.command.digest()
        if source.has_changed(self.trial.code, digest, ignored=before):
            raise source.changed_meanwhile(self.command.kind)
        rates = Rates(self.trial.rates(), self.trial.momenta()) if "rates" in self.command.placeholders else None
        if rates is not None:
            write_bytes(self.folder.path / RATES, rates.csv())
        began = time.monotonic()
        status = self._launch(stop)
        seconds = time.monotonic() - began
        if stop:
            return None
        self.logs.read(self.reader)
        scores = self._scores()
        self.curves.finish(self._last_step, scores)
        if status:
            output = outcomes.last_words(self.folder)
            after = f", after {output.splitlines()[-1].strip()[:200]!r}" if output else ""
            return self._failure(f"your command ended with {ending(status)}{after}")
        written = [place for place, now in _times_of_settings(self.command.command).items() if now != before.get(place)]
        if source.has_changed(self.trial.code, digest, ignored=written):
            raise source.changed_meanwhile(self.command.kind)
        if rates is not None:
            outcomes.record_rates(self.run, rates)
        return self._outcome(scores, seconds)

    def _launch(self, stop: Stop) -> int | None:
        """The script writes straight to its log, so it never waits for us, however much it prints."""
        path, status = self.folder.path / OUTPUT, None
        arguments = masking.reveal(placeholders.arguments(self.trial, self.folder.path))
        with storing(path):
            log = path.open("wb")
        with log, path.open("rb") as written:
            process, output = Process(arguments, _environment(self.folder.out), output=log), Output(written)
            try:
                while not stop and status is None:
                    if (text := output.read()) is None:
                        status = process.wait(POLL_SECONDS)
                    else:
                        self.reader.read_text(text)
                    self.curves.flush_if_due()
                for text in output.rest():
                    if stop:
                        break
                    self.reader.read_text(text)
                    self.curves.flush_if_due()
            finally:
                process.terminate()
                process.close(GRACE_SECONDS)
                with contextlib.suppress(FileNotFoundError):
                    masking.mask_file(path)
        return status

    def _scores(self) -> dict[str, float]:
        found = {ours: rivals for ours in self.reader.places if (rivals := self.reader.rivals(ours))}
        curves = {ours: [*rivals[0].values[:-1], last_value(rivals)] for ours, rivals in found.items()}
        scores = {name: value for name, value in self.curves.last_values.items() if name.startswith(_SCORED)}
        scores |= {ours: curve[-1] for ours, curve in curves.items()}
        judged = {ours: curve for ours, curve in curves.items() if ours in self.judged}
        return scores | outcomes.summarised(self.trial, self.command.summary, judged)

    def _outcome(self, scores: Mapping[str, float], seconds: float) -> Outcome:
        """Of a script that ended without an error."""
        reader, length = self.reader, self.reader.length
        for ours in self.judged:
            if (rivals := reader.rivals(ours)) and not is_settled(rivals):
                raise InputError(str(self._question(ours)))
        stopped_at = None if self.command.stops_early else reader.stopped_at()
        if self._has_diverged(scores, has_stopped=stopped_at is not None):
            return Outcome("diverged", self._last_step if stopped_at is None else self.folder.outcome().step)
        if length and stopped_at is not None:
            return self._failure(
                f"your command stopped at {length.unit} {stopped_at:,.9g} of {length.total:,}. {_EARLY}"
            )
        for ours in [self.metric.val, *(self.command.scores or ())]:
            if ours not in scores:
                question = self._question(ours)
                if SHORTENED not in self.trial.config or question.has_likely_offer:
                    raise InputError(str(question))
                return replace(self._failure(f"your command gave no {question.name} in a short run"), cause="unscored")
        for ours in () if self.command.stops_early else self.judged:
            if early := reader.scored_early(reader.rivals(ours)):
                count, (total, unit) = early
                problem = f"your command last gave {reader.places[ours].name} at {unit} {count:,.9g} of {total:,.9g}"
                return replace(self._failure(f"{problem}. Have it evaluate at the end. {_EARLY}"), cause="unscored")
        paces = [each for clock in reader.clocks[""] if (each := clock.seconds) is not None]
        return replace(
            outcomes.completed(self._last_step, scores, seconds),
            origin=self._origin(),
            startup_seconds=max(seconds - paces[0], 0) if paces else None,
        )

    def _has_diverged(self, scores: Mapping[str, float], *, has_stopped: bool) -> bool:
        """A script may give up at a loss that is not a number, and leave its score out or stale."""
        values = self.curves.last_values.items()
        has_nan = any(math.isnan(value) and is_higher_better(name) is not None for name, value in values)
        if self.metric.val not in scores:
            return has_nan
        return outcomes.has_diverged(self.trial, scores) or (has_nan and has_stopped)

    def _question(self, ours: str) -> Question:
        return Question(ours, self.reader, self.command, self.folder.path / OUTPUT, self.logs)

    def _origin(self) -> str:
        rivals, summary = self.reader.rivals(self.metric.val), self.command.summary
        if summary == "last":
            return origin(most_exact(rivals), self.folder.out)
        which = "the best" if summary == "best" else f"the mean of the last {min(summary, rivals[0].count):,}"
        return f"{which} of {rivals[0].count:,} values that end with {origin(rivals[0], self.folder.out)}"

    @property
    def _last_step(self) -> int:
        """0 if it is not known."""
        if not self.command.takes_steps:
            return 0
        stopped_at = self.reader.stopped_at()
        return self.trial.horizon.total_steps - 1 if stopped_at is None else max(int(stopped_at) - 1, 0)

    def _failure(self, problem: str) -> Outcome:
        """The last line of an error stands for it where there is little room."""
        return Outcome("failed", self.folder.outcome().step, error=f"{outcomes.last_words(self.folder)}{problem}\n")


_EARLY = "If that is as it should be, set model.stops_early=true"


def _length(trial: Trial) -> Length | None:
    command = command_of(trial)
    if command.takes_steps:
        return Length(trial.horizon.total_steps, "step")
    return Length(trial.train.epochs, "epoch") if command.takes_epochs and trial.train.epochs else None


def _may_share_logs(trial: Trial) -> bool:
    command, executor = command_of(trial), trial.config.get("executor") or {}
    in_path = placeholders_in(command.logs or "")
    is_parallel = (executor.get("workers") or (math.inf if "sbatch" in executor else 1)) > 1
    return is_parallel and "out" not in in_path and not in_path >= command.placeholders - {"out", "rates"}


def _times_of_settings(arguments: Sequence[str]) -> dict[int, int]:
    return {place: path.stat().st_mtime_ns for place, path in source.settings_files(arguments).items()}


def _environment(out: Path) -> dict[str, str]:
    variables = {**os.environ, "PYTHONUNBUFFERED": "1", **mlruns.variables(out)}
    if variables.get("SLURM_NTASKS") == "1":  # Lightning then starts its own ranks, and does not wait for Slurm's
        variables["SLURM_JOB_NAME"] = "bash"
    return {name: value for name, value in variables.items() if value is not None}
