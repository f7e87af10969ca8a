"""Tunes each candidate's peak rate on validation data, with the same number of trials for each."""

from collections.abc import Mapping, Sequence

import numpy as np

from runner.backends import NumPyBackend
from runner.metrics import Metric
from runner.schedules import Constant
from runner.settings import as_plain
from runner.study.study import Study
from runner.training.cohort import Cohort
from runner.training.run import Run
from runner.training.trial import Trial

WIDENINGS = 3
WIDEN_BY = 2  # rates


def score(run: Run, name: str) -> float:
    """A trial's score. One that diverged scores as its untrained model, and so counts against its candidate."""
    if run.completed:
        return run.outcome.scores[name]
    trial = run.trial.but(
        config=run.trial.config | as_plain({"schedule": Constant(max_lr=1), "backend": NumPyBackend()})
    )
    with trial.backend.active():
        cohort = Cohort([trial])
        return float((cohort.evaluate() | cohort.final_scores())[name][0])


class Ladder:
    """One candidate's possible rates, by rung: 0 is its default, and each rung up is a constant factor more."""

    def __init__(self, trials: Mapping[int, Trial], metric: Metric) -> None:
        self.trials, self.metric = trials, metric
        self.scores: dict[int, float] = {}  # the mean over the tuning seeds, for each rung tried
        self.diverged: set[int] = set()  # the rungs at which every seed did

    def rate(self, rung: int) -> float:
        return float(self.trials[rung].config["optimizer"]["lr"])

    @property
    def best(self) -> int:
        """Of rungs that tie, the one nearest the default. If divergence is the best there is, the way is down."""
        best = min(self.scores, key=lambda rung: (self.metric.sign * self.scores[rung], abs(rung)))
        return min(self.scores) if best in self.diverged else best

    @property
    def is_at_edge(self) -> bool:
        return self.best in (min(self.scores), max(self.scores))

    def next_rungs(self) -> list[int]:
        """The untried rungs nearest to the best."""
        return sorted(self.trials.keys() - self.scores.keys(), key=lambda rung: abs(rung - self.best))[:WIDEN_BY]


def tune(study: Study, ladders: Sequence[Ladder], first_rungs: range, seeds: int) -> None:
    """Fill in the ladders' scores, widening them all while any best rate is at an edge."""
    wanted = [(ladder, rung) for ladder in ladders for rung in first_rungs]
    for attempt in range(WIDENINGS + 1):
        bases = [ladder.trials[rung].but(tuning=True) for ladder, rung in wanted]
        trials = [trial.seeded(trial.seed + offset, phase="tuning") for trial in bases for offset in range(seeds)]
        runs = study.require(trials, "Widening" if attempt else "Tuning")
        for index, (ladder, rung) in enumerate(wanted):
            own = runs[index * seeds : (index + 1) * seeds]
            ladder.scores[rung] = float(np.mean([score(run, ladder.metric.val) for run in own]))
            if not any(run.completed for run in own):
                ladder.diverged.add(rung)
        if not any(ladder.is_at_edge for ladder in ladders):
            break
        wanted = [(ladder, rung) for ladder in ladders for rung in ladder.next_rungs()]
