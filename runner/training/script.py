"""The trainer that runs a user's command, and reads its scores from what it gives out."""

import contextlib
import math
import os
import shutil
import time
from collections.abc import Sequence
from pathlib import Path

from runner import masking
from runner.data import NoData
from runner.records import mlruns
from runner.records.files import storing, write_bytes
from runner.records.folder import OUTPUT, RATES, Folder, Outcome
from runner.schedules.rates import Rates
from runner.settings import InputError
from runner.training import logged, outcomes, placeholders, source
from runner.training.curves import CurveWriter
from runner.training.placeholders import command_of
from runner.training.printed import Output, last_lines
from runner.training.process import Process, ending
from runner.training.readings import Readings
from runner.training.run import Run
from runner.training.stop import Stop
from runner.training.trainer import Trainer
from runner.training.trial import Trial

POLL_SECONDS = 0.02
GRACE_SECONDS = 2.0  # between SIGTERM and SIGKILL
NAMES_SHOWN = 40
FEWEST_EPOCHS = 5  # of a script that is to be shortened


class CommandTrainer(Trainer):
    def check(self, trial: Trial) -> None:
        command = command_of(trial)
        if not isinstance(trial.data, NoData):
            raise InputError("a command loads its own data: set data=none, and pass any path in its arguments")
        if trial.schedule.reads_scores and "rates" in command.placeholders:
            raise InputError("this schedule, like plateau, follows validation scores, so it has no {rates} beforehand")
        if trial.tuning and "rates" not in command.placeholders:
            raise InputError("a range test raises the rate as it goes, so the command must follow {rates}")
        if command.takes_epochs and trial.train.steps:
            raise InputError("the command counts {epochs}, so set train.epochs and not train.steps, or add {steps}")
        program = next(iter(placeholders.arguments(trial, Path())), "")
        if shutil.which(program) is None:
            raise InputError(
                f"the command starts with {program!r}, and there is no such program, or it may not be run. No shell "
                "reads the command: give each argument on its own, as in python train.py, and set variables with env"
            )

    def check_together(self, trials: Sequence[Trial]) -> None:
        placeholders.require_carried(trials)

    def shortens(self, trial: Trial) -> bool:
        """With {rates} alone, a script may well have a length of its own."""
        command = command_of(trial)
        return "steps" in command.placeholders or (
            command.takes_epochs and trial.config["train"]["epochs"] >= FEWEST_EPOCHS
        )

    def train(self, runs: Sequence[Run], stop: Stop) -> None:
        """A script's checkpoints are its own affair, so after a signal it starts anew."""
        for run in runs:
            if not run.folder.is_finished and (outcome := _train(run, stop)):
                run.folder.finish(outcome)

    def last_words(self, folder: Folder) -> str:
        if not (folder.path / OUTPUT).exists():
            return ""
        with (folder.path / OUTPUT).open("rb") as file:
            lines = last_lines(file)
        return f"The end of {folder.path / OUTPUT}:\n{lines}\n" if lines else ""

    def remedy(self, setting: str) -> str:
        return _REMEDIES[setting]


_REMEDIES = {
    "rate": "Check that the script uses what it gets for {lr} or {rates}, and starts from no earlier checkpoint",
    "schedule": "Check that the script uses what it gets for {schedule} or {rates}, and knows both names",
    "optimizer": "Check that the script uses what it gets for {optimizer}, and knows both names",
    "other": "Check that the script uses the arguments that set them apart",
}


def _train(run: Run, stop: Stop) -> Outcome | None:
    """None if `stop` ended it."""
    trial, folder, command = run.trial, run.folder, command_of(run.trial)
    if source.has_changed(trial.code, command.digest()):
        raise source.changed_meanwhile(command.kind)
    rates = _write_rates(run) if "rates" in command.placeholders else None
    required = {trial.metrics[0].val: trial.metrics[0].val, **(command.scores or {})}
    readings = Readings(CurveWriter(folder.points), required)
    last_step = trial.horizon.total_steps - 1 if command.takes_steps else 0

    began = time.time()
    status = _run(placeholders.arguments(trial, folder.path), folder, readings, stop)
    seconds = time.time() - began
    if stop:
        return None
    readings.add(logged.from_tensorboard(folder.out, began), "TensorBoard")
    readings.add(logged.from_mlflow(folder.out, began), "MLflow")
    readings.finish(last_step)
    if status:
        return _failure(folder, status)
    if rates is not None:
        outcomes.record_rates(run, rates)
    not_numbers = {name: series.value for name, series in readings.series.items() if math.isnan(series.value)}
    if outcomes.has_diverged(trial, not_numbers | readings.scores):
        return Outcome("diverged", last_step)
    if missing := [theirs for ours, theirs in required.items() if ours not in readings.scores]:
        raise _missing(missing[0], readings, trial, folder)
    return outcomes.completed(last_step, readings.scores, readings.warnings, seconds)


def _write_rates(run: Run) -> Rates:
    rates = Rates(run.trial.rates(), run.trial.momenta())
    pairs = zip(rates.values.tolist(), rates.momenta.tolist(), strict=True)
    lines = [f"{step},{rate},{momentum}\n" for step, (rate, momentum) in enumerate(pairs)]
    write_bytes(run.folder.path / RATES, "".join(["step,lr,momentum\n", *lines]).encode())
    return rates


def _run(arguments: Sequence[str], folder: Folder, readings: Readings, stop: Stop) -> int | None:
    """The script writes straight to its log, so it never waits for us, however much it prints."""
    variables = {**os.environ, "PYTHONUNBUFFERED": "1", **mlruns.variables(folder.out)}
    environment = {name: value for name, value in variables.items() if value is not None}
    with storing(folder.path / OUTPUT):
        log = (folder.path / OUTPUT).open("wb")
    with log, (folder.path / OUTPUT).open("rb") as written:
        process, output, status = Process(masking.reveal(arguments), environment, output=log), Output(written), None
        try:
            while not stop:
                values = output.read()
                readings.add(values or [], "printed")
                if values is None and status is not None:
                    readings.add(output.finish(), "printed")
                    break
                if values is None:
                    status = process.wait(POLL_SECONDS)
        finally:
            process.terminate()
            process.close(GRACE_SECONDS)
            with contextlib.suppress(FileNotFoundError):
                masking.mask_file(folder.path / OUTPUT)
    return status


def _failure(folder: Folder, status: int) -> Outcome:
    """The last line of an error stands for it where there is little room."""
    output = CommandTrainer().last_words(folder)
    summary = f"your command ended with {ending(status)}"
    if output:
        summary += f", after {output.splitlines()[-1].strip()[:200]!r}"
    return Outcome("failed", folder.outcome().step, error=f"{output}{summary}\n")


def _missing(name: str, readings: Readings, trial: Trial, folder: Folder) -> InputError:
    seen = ", ".join(list(readings.seen)[-NAMES_SHOWN:]) or "none"
    return InputError(
        f"your command gave no {name}. The names that it gave: {seen}. Say which is the score, as in "
        f"'model.scores={{{trial.metrics[0].val}:NAME}}'. Scores are read from lines such as NAME=0.25, from JSON, "
        f"from TensorBoard files under {{out}}, and from MLflow calls. Its output is in {folder.path / OUTPUT}"
    )
