"""The grid of rates and its looks, on scores that are a known function of the rate."""

import itertools
import math
from dataclasses import dataclass, replace

import numpy as np
import pytest

from runner.methods.grid import Grid
from runner.methods.history import RATE, History, Judge, Range, Setting, Training
from runner.methods.looks import take_look, verdict_at
from runner.statistics.samples import RowScores, Sample

MARGIN = 0.001


def rung_of(order):
    return round(math.log2(order.numbers.get(RATE, 1)))


@dataclass
class Bowl:
    """Each candidate's loss is a parabola in its rung, at a height and with noise of its own."""

    heights: dict
    best_rung: int = 0
    odd_shift: int = 1  # of the best rung, at odd seeds
    has_luck_in_rows: bool = False  # which no number of replicates averages out

    def __post_init__(self):
        self.history = History([Setting(name, {RATE: Range(2**-9, 2**9, 1.0)}) for name in self.heights])

    def run(self, method):
        while asked := method.next(self.history, math.inf, 1):
            if isinstance(asked, Judge):
                self.history.looks.append(take_look(self.history, asked, self.samples(), MARGIN))
            else:
                self.history.trainings += [Training(order, "completed", self.loss(order)) for order in asked]
        return self

    def loss(self, order):
        name = self.history.candidate(order)
        luck = np.random.default_rng([order.replicate, ord(name)]).standard_normal() * 0.01
        best = self.best_rung + self.odd_shift * (order.replicate % 2)
        return 1 + self.heights[name] + (rung_of(order) - best) ** 2 + luck

    def samples(self):
        samples = []
        for name in self.history.candidates:
            gains = -np.array([each.loss for each in self.history.tests(name)])
            luck = np.random.default_rng(ord(name)).standard_normal(50)
            rows = [RowScores(gain - luck + luck.mean(), np.arange(50)) for gain in gains]
            samples.append(Sample(name, gains=gains, rows=rows if self.has_luck_in_rows else [None] * len(gains)))
        return samples

    def tuned(self, name, replicate):
        orders = [each.order for each in self.history.trainings if each.order.purpose == "tuning"]
        return [rung_of(each) for each in orders if (self.history.candidate(each), each.replicate) == (name, replicate)]

    @property
    def counts(self):
        return [len(self.history.tests(name)) for name in self.history.candidates]

    @property
    def verdict(self):
        return verdict_at(self.history.looks, self.samples(), MARGIN, None)


@pytest.mark.parametrize("climbs", [False, True])
def test_a_far_best_rate_is_found_and_climbing_finds_it_in_fewer_trials(climbs):
    bowl = Bowl({"a": 0, "b": 0}, best_rung=5).run(Grid(climbs=climbs, seeds=4))
    assert [rung_of(each.order) for each in bowl.history.tests("a")] == [5, 6, 5, 6]
    spent = [len(bowl.tuned(*key)) for key in itertools.product("ab", (1, 2))]
    assert spent == ([4, 3, 4, 3] if climbs else [7] * 4)


def test_nothing_more_is_spent_on_a_candidate_that_is_ruled_out():
    bowl = Bowl({"a": 0, "b": 0.004, "c": 1}).run(Grid(rates=3))
    assert bowl.counts == [40, 40, 10]
    assert bowl.run(Grid(rates=3, seeds=50)).counts == [50, 50, 10]
    assert bowl.verdict.status("c") == "worse"
    assert [look.level for look in bowl.history.looks] == pytest.approx([0.05 / 4] * 3 + [0.05 / 20])


def test_it_stops_at_the_first_look_once_all_is_decided_and_a_new_candidate_only_catches_up():
    bowl = Bowl({"a": 0, "b": 1}).run(Grid(rates=3))
    assert (bowl.counts, bowl.history.looks[0].level) == ([10, 10], 0.05 / 4)
    bowl.heights["c"] = 0.004
    bowl.history.settings = [*bowl.history.settings, replace(bowl.history.settings[0], candidate="c")]
    assert bowl.run(Grid(rates=3)).counts == [10, 10, 10]
    assert len(bowl.history.looks) == 2


def test_it_stops_with_a_pair_open_that_the_last_look_could_not_decide():
    bowl = Bowl({"a": 0, "b": 0.01}, has_luck_in_rows=True).run(Grid(rates=3))
    assert (bowl.counts, len(bowl.verdict.undecided)) == ([10, 10], 1)


@pytest.mark.parametrize(("pilots", "window"), [(1, [1, 2, 3]), (2, [3, 4, 5])])
def test_all_the_tuning_seeds_centre_the_window(pilots, window):
    bowl = Bowl({"a": 0, "b": 0}, best_rung=2, odd_shift=4).run(Grid(rates=3, tuning_seeds=pilots, seeds=3))
    assert sorted(bowl.tuned("a", 2)) == window


def test_with_no_test_score_the_seeds_that_tuned_do_not_test():
    bowl = Bowl({"a": 0, "b": 0}, best_rung=3, odd_shift=0)
    bowl.history.has_test_score = False
    tests = bowl.run(Grid(rates=3, tuning_seeds=2, seeds=3)).history.tests("a")
    assert [(each.order.replicate, rung_of(each.order)) for each in tests] == [(2, 3), (3, 3), (4, 3)]
    assert bowl.tuned("a", 2) == []


def test_a_setting_with_no_ranges_is_only_tested():
    bowl = Bowl({"a": 0, "b": 0})
    bowl.history.settings = [bowl.history.settings[0], Setting("b")]
    assert bowl.run(Grid(rates=3, seeds=2)).counts == [2, 2]
    assert bowl.tuned("b", 0) == []
