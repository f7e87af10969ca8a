"""Tuning and looks, on a study whose scores are a known function of the rate."""

import itertools
from dataclasses import dataclass, field

import numpy as np
import pytest

from runner.records.folder import Outcome
from runner.tasks.looks import Contest, run_planned, run_to
from runner.tasks.tuning import Entrant, Ladder, Tuner
from tests.support import make_trial

BASE = make_trial()


class Made:
    completed, rows = True, ()

    def __init__(self, trial, scores):
        self.trial, self.outcome = trial, Outcome("completed", 0, scores)


@dataclass
class Bowl:
    """Each candidate's loss is a parabola in its rung, at a height and with noise of its own."""

    heights: dict
    best_rung: int = 0
    noise: float = 0.01
    asked: list = field(default_factory=list)

    def _scores(self, trial):
        name, rung = trial.tags["candidate"], int(trial.tags["rung"])
        luck = np.random.default_rng([trial.seed, ord(name)]).standard_normal() * self.noise
        loss = 1 + self.heights[name] + (rung - self.best_rung - trial.seed % 2) ** 2 + luck
        return {"val/loss": loss, "test/loss": loss}

    def scores(self, trials):
        self.asked += [(trial.tags["candidate"], trial.seed, int(trial.tags["rung"])) for trial in trials]
        return list(map(self._scores, trials))

    def require(self, trials):
        return [Made(trial, self._scores(trial)) for trial in trials]

    def discard(self, trials):
        pass


def contest_of(study, tuner):
    entrants = []
    for name in study.heights:
        trials = {
            rung: BASE.but(settings={"optimizer.lr": str(2.0**rung)}, tags={"candidate": name, "rung": str(rung)})
            for rung in range(-9, 10)
        }
        entrants.append(Entrant(name, [Ladder(trials)], BASE.metrics[0]))
    tuner.place(entrants, range(1))
    return Contest(entrants, {}, 0.001, None, 1, is_planned=True)


@pytest.mark.parametrize("climbs", [False, True])
def test_a_far_best_rate_is_found_and_climbing_finds_it_in_fewer_trials(climbs):
    study = Bowl({"a": 0, "b": 0}, best_rung=5)
    contest = contest_of(study, tuner := Tuner(study, 7, climbs=climbs))
    run_to(tuner, [contest], "ab", 4)
    assert [run.trial.tags["rung"] for run in contest.entrants[0].runs] == ["5", "6", "5", "6"]
    spent = [sum(asked[:2] == key for asked in study.asked) for key in itertools.product("ab", (1, 2))]
    assert spent == ([4, 3, 4, 3] if climbs else [7] * 4)


def test_nothing_more_is_spent_on_a_candidate_that_is_ruled_out():
    study = Bowl({"a": 0, "b": 0.004, "c": 1})
    contest = contest_of(study, tuner := Tuner(study, 3, climbs=False))
    run_planned(tuner, [contest], "abc")
    assert [len(entrant.runs) for entrant in contest.entrants] == [40, 40, 10]
    run_to(tuner, [contest], "abc", 50)
    assert [len(entrant.runs) for entrant in contest.entrants] == [50, 50, 10]
    assert contest.comparison().verdict.word("c") == "worse"


def test_it_stops_at_the_first_look_once_all_is_decided():
    study = Bowl({"a": 0, "b": 1})
    contest = contest_of(study, tuner := Tuner(study, 3, climbs=False))
    run_planned(tuner, [contest], "ab")
    assert (contest.replicates, contest.looks[0].level) == (10, 0.05 / 4)
