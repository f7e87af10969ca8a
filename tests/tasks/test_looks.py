"""Tuning and looks, on a study whose scores are a known function of the rate."""

import itertools
from dataclasses import dataclass, field
from types import SimpleNamespace

import numpy as np
import pytest

from runner.records.folder import Outcome
from runner.tasks.looks import SequentialComparison, run_planned, run_to
from runner.tasks.tuning import Arm, Ladder, Tuner
from tests.support import make_trial

BASE = make_trial()


class Made:
    completed, rows = True, ()

    def __init__(self, trial, scores):
        self.trial, self.outcome = trial, Outcome("completed", 0, scores)

    def rows_of(self, name):
        return self.rows


@dataclass
class Bowl:
    """Each candidate's loss is a parabola in its rung, at a height and with noise of its own."""

    heights: dict
    best_rung: int = 0
    odd_shift: int = 1  # of the best rung, at odd seeds
    noise: float = 0.01
    asked: list = field(default_factory=list)
    plan = SimpleNamespace(validation_only=False)

    def _scores(self, trial):
        name, rung = trial.tags["candidate"], int(trial.tags["rung"])
        luck = np.random.default_rng([trial.seed, ord(name)]).standard_normal() * self.noise
        loss = 1 + self.heights[name] + (rung - self.best_rung - self.odd_shift * (trial.seed % 2)) ** 2 + luck
        return {"val/loss": loss, "test/loss": loss}

    def show_standings(self): ...

    def scores(self, trials):
        self.asked += [(trial.tags["candidate"], trial.seed, int(trial.tags["rung"])) for trial in trials]
        return list(map(self._scores, trials))

    def require(self, trials):
        return [Made(trial, self._scores(trial)) for trial in trials]

    def discard(self, trials):
        pass


def sequential_of(study, tuner, pilots=1):
    arms = []
    for name in study.heights:
        trials = {
            rung: BASE.but(settings={"optimizer.lr": str(2.0**rung)}, tags={"candidate": name, "rung": str(rung)})
            for rung in range(-9, 10)
        }
        arms.append(Arm(name, [Ladder(trials)], BASE.metrics[0]))
    tuner.place(arms, range(pilots))
    return SequentialComparison(arms, {}, 0.001, None, 1, is_planned=True)


@pytest.mark.parametrize("climbs", [False, True])
def test_a_far_best_rate_is_found_and_climbing_finds_it_in_fewer_trials(climbs):
    study = Bowl({"a": 0, "b": 0}, best_rung=5)
    sequential = sequential_of(study, tuner := Tuner(study, 7, climbs=climbs))
    run_to(tuner, [sequential], "ab", 4)
    assert [run.trial.tags["rung"] for run in sequential.arms[0].runs] == ["5", "6", "5", "6"]
    spent = [sum(asked[:2] == key for asked in study.asked) for key in itertools.product("ab", (1, 2))]
    assert spent == ([4, 3, 4, 3] if climbs else [7] * 4)


def test_nothing_more_is_spent_on_a_candidate_that_is_ruled_out():
    study = Bowl({"a": 0, "b": 0.004, "c": 1})
    sequential = sequential_of(study, tuner := Tuner(study, 3, climbs=False))
    run_planned(tuner, [sequential], "abc")
    assert [len(arm.runs) for arm in sequential.arms] == [40, 40, 10]
    run_to(tuner, [sequential], "abc", 50)
    assert [len(arm.runs) for arm in sequential.arms] == [50, 50, 10]
    assert sequential.comparison().verdict.status("c") == "worse"


def test_it_stops_at_the_first_look_once_all_is_decided():
    study = Bowl({"a": 0, "b": 1})
    sequential = sequential_of(study, tuner := Tuner(study, 3, climbs=False))
    run_planned(tuner, [sequential], "ab")
    assert (sequential.replicates, sequential.looks[0].level) == (10, 0.05 / 4)


def test_it_stops_with_a_pair_open_that_the_last_look_could_not_decide():
    class SameRows(Bowl):
        """Each candidate has its own luck in the rows, which no number of replicates averages out."""

        def require(self, trials):
            runs = super().require(trials)
            for run in runs:
                luck = np.random.default_rng(ord(run.trial.tags["candidate"])).standard_normal(50)
                losses = run.outcome.scores["test/loss"] + luck - luck.mean()
                run.rows = {"test/loss": losses, "units": np.arange(50), "rows": np.arange(50)}
            return runs

    study = SameRows({"a": 0, "b": 0.01})
    sequential = sequential_of(study, tuner := Tuner(study, 3, climbs=False))
    run_planned(tuner, [sequential], "ab")
    assert (sequential.replicates, len(sequential.comparison().verdict.undecided)) == (10, 1)


@pytest.mark.parametrize(("pilots", "window"), [(1, [1, 2, 3]), (2, [3, 4, 5])])
def test_all_the_tuning_seeds_centre_the_window(pilots, window):
    study = Bowl({"a": 0, "b": 0}, best_rung=2, odd_shift=4)
    sequential = sequential_of(study, tuner := Tuner(study, 3, climbs=False), pilots)
    run_to(tuner, [sequential], "ab", 3)
    assert sorted(rung for name, seed, rung in study.asked if (name, seed) == ("a", 2)) == window
