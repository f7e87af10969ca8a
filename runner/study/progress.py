"""Follows training by reading the jobs' files, which works wherever they run."""

import collections
import math
import time
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from runner.records.folder import Folder, Outcome
from runner.study.observer import Observer, Progress
from runner.training.executors import Handle
from runner.training.executors.jobs import Job
from runner.training.trial import Trial

FIRST_PAUSE, LONGEST_PAUSE = 0.002, 0.02  # seconds between looks at the jobs, which grow as a batch goes on
READING_PAUSE = 0.1  # between readings of their files, unless one has ended


class Ended(NamedTuple):
    trial: Trial
    outcome: Outcome
    folder: Folder | None = None


class Tally:
    """How the trials of a batch have ended, and in a sweep the best so far."""

    def __init__(self, trials: int) -> None:
        self.trials, self.states = trials, collections.Counter[str]()
        self._least, self._best = math.inf, ""

    def add(self, trial: Trial, outcome: Outcome) -> None:
        self.states[outcome.state] += 1
        if outcome.state == "completed" and not (trial.tuning or "phase" in trial.tags):
            metric = trial.metrics[0]
            if metric.sign * (score := outcome.scores.get(metric.val, math.nan)) < self._least:
                self._least, self._best = metric.sign * score, f". Best {metric.val} {score:.3g}: {trial.name}"

    def __str__(self) -> str:
        lost = "".join(f", {self.states[state]:,} {state}" for state in ("diverged", "failed") if self.states[state])
        return f"{self.states.total():,}/{self.trials:,}{lost}{self._best}" if self.trials > 1 else ""


def watch(jobs: Sequence[Job], handles: Sequence[Handle], observer: Observer, label: str) -> Iterator[list[Ended]]:
    """Yield now and then until the jobs have ended, with the trials that have ended since."""
    pending = {index: set(range(len(job.trials))) for index, job in enumerate(jobs)}  # the places of those not ended
    tally = Tally(sum(len(job.trials) for job in jobs))
    steps = sum(len(job.trials) * job.trial.horizon.total_steps for job in jobs)
    steps_done, pause, due = 0, FIRST_PAUSE, 0.0
    while pending:
        time.sleep(pause + len(pending) / 5_000)
        pause = min(1.2 * pause, LONGEST_PAUSE)
        if time.monotonic() < due and not any(handles[index].done() for index in pending):
            continue
        due = time.monotonic() + READING_PAUSE
        ended: list[Ended] = []
        steps_under_way = 0
        for index, places in list(pending.items()):
            job = jobs[index]
            if handles[index].done():
                if ended:  # they go on record before an error of this job's ends the command
                    yield ended
                    ended = []
                _settle(handles[index], job)
                del pending[index]
            if not job.has_begun:
                continue
            for place, outcome in job.outcomes(sorted(places)).items():
                trial = job.trials[place]
                places.remove(place)
                tally.add(trial, outcome)
                steps_done += trial.horizon.total_steps
                if outcome.state == "failed" and tally.states["failed"] == 1 < tally.trials:  # the result has the rest
                    observer.say(f"{trial.name} {outcome}")
                ended.append(Ended(trial, outcome, job.folder(place)))
            if places:
                steps_under_way += job.steps_done(min(places)) * len(places)
        observer.progress(Progress(label, min((steps_done + steps_under_way) / steps, 1), str(tally)))
        yield ended


def _settle(handle: Handle, job: Job) -> None:
    """Raise what the machine is to blame for. A process that dies in the user's code fails that trial alone."""
    try:
        handle.result()
    except ChildProcessError as error:
        if not job.take_blame(error):
            raise
