"""Tunes each candidate's peak rate on validation data, with the same number of trials for each."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from runner.backends import NumPyBackend
from runner.models.base import sign
from runner.records.plan import Job
from runner.schedules import Constant
from runner.tasks.study import Study
from runner.training.cohort import Cohort, Member
from runner.training.run import Ended
from runner.training.trial import Trial

WIDENINGS = 3
WIDEN_BY = 2  # rates


class TrialFailed(Exception):
    """A trial raised. Unlike divergence that is no score, so no fair comparison can follow."""


def score(ended: Ended, metric: str) -> float:
    """A trial's score. One that diverged scores as its untrained model, and so counts against its candidate."""
    if ended.result.outcome == "failed":
        raise TrialFailed(f"{ended.result.error}{ended.run.job.name} failed, so there is no verdict")
    if ended.completed:
        return ended.result.scores[metric]
    trial = ended.run.trial
    return _untrained(replace(trial, schedule=Constant(max_lr=1), backend=NumPyBackend()))[metric]


@functools.cache
def _untrained(trial: Trial) -> dict[str, float]:
    with trial.backend.active():
        cohort = Cohort([Member.of(trial)])
        return {name: float(values[0]) for name, values in (cohort.evaluate() | cohort.final_scores()).items()}


class Ladder:
    """One candidate's possible rates, by rung: 0 is its default, and each rung up is a constant factor more."""

    def __init__(self, jobs: Mapping[int, Job], metric: str) -> None:
        self.jobs, self.metric = jobs, metric
        self.scores: dict[int, float] = {}  # the mean over the tuning seeds, for each rung tried
        self.diverged: set[int] = set()  # the rungs at which every seed did

    def rate(self, rung: int) -> float:
        return float(self.jobs[rung].config["optimizer"]["lr"])

    @property
    def best(self) -> int:
        """Of rungs that tie, the one nearest the default. If divergence is the best there is, the way is down."""
        best = min(self.scores, key=lambda rung: (sign(self.metric) * self.scores[rung], abs(rung)))
        return min(self.scores) if best in self.diverged else best

    @property
    def is_at_edge(self) -> bool:
        return self.best in (min(self.scores), max(self.scores))

    def next_rungs(self) -> list[int]:
        """The untried rungs nearest to the best."""
        return sorted(self.jobs.keys() - self.scores.keys(), key=lambda rung: abs(rung - self.best))[:WIDEN_BY]


def tune(study: Study, ladders: Sequence[Ladder], first_rungs: range, seeds: int) -> int:
    """Fill in the ladders' scores, widening them all while any best rate is at an edge. Returns the trials used."""
    used, wanted = 0, [(ladder, rung) for ladder in ladders for rung in first_rungs]
    for attempt in range(WIDENINGS + 1):
        bases = [ladder.jobs[rung] for ladder, rung in wanted]
        jobs = [job.seeded(job.config["seed"] + offset, phase="tuning") for job in bases for offset in range(seeds)]
        trials = study.train(study.prepare(jobs, used), "Widening" if attempt else "Tuning")
        used += len(jobs)
        for index, (ladder, rung) in enumerate(wanted):
            own = trials[index * seeds : (index + 1) * seeds]
            ladder.scores[rung] = float(np.mean([score(ended, ladder.metric) for ended in own]))
            if not any(ended.completed for ended in own):
                ladder.diverged.add(rung)
        if not any(ladder.is_at_edge for ladder in ladders):
            break
        wanted = [(ladder, rung) for ladder in ladders for rung in ladder.next_rungs()]
    return used
