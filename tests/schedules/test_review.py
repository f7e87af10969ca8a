"""Schedules that do nothing are warned of, and no default is."""

from dataclasses import dataclass

import numpy as np
import pytest

from runner.config.choices import choice
from runner.config.environment import CONF
from runner.schedules import Constant, Horizon, InverseMomentum, Plateau, Schedule
from runner.schedules.base import History
from runner.schedules.review import review
from runner.settings import build
from tests.support import make_trial


def warnings_of(name, steps=1110, **settings):
    return review(build("schedule", choice("schedule", name, settings), Schedule), Horizon(steps, 37))


@pytest.mark.parametrize("steps", [111, 185, 1110, 40_000])
@pytest.mark.parametrize("name", sorted(path.stem for path in (CONF / "schedule").glob("*.yaml")))
def test_no_default_warns(name, steps):
    assert warnings_of(name, steps) == warnings_of(name, steps, warmup_fraction=0.1) == []


@pytest.mark.parametrize(
    ("name", "settings", "words"),
    [
        ("cosine", {"decay_length": 30, "steps": 185}, "for the last 155 of 185 steps"),
        ("cosine", {"decay_length": 30, "min_lr": 0.01}, "stops changing after"),
        ("triangular2", {"step_size_up": 5, "steps": 1000}, "stops changing after"),
        ("exponential", {"gamma": 0.9}, "the rate is 0"),
        ("multistep", {"milestones": [10, 20]}, "stops changing after 20"),
        ("step", {"step_size": 5000}, "hardly changes"),
        ("multistep", {"milestones": [500, 5000]}, "the last of schedule.milestones has no effect"),
        ("triangular2", {"gamma": 0.9}, "schedule.gamma=0.9 has no effect"),
        ("linear", {"warmup_steps": 1000}, "the warm-up takes"),
    ],
)
def test_the_warning_names_the_key_and_the_unit(name, settings, words):
    (warning,) = warnings_of(name, **settings)
    assert words in warning
    assert f"schedule.{next(iter(settings))}" in warning
    assert "schedule.unit" in warning


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("cosine", {"decay_length": 30, "unit": "epoch"}),
        ("cosine", {"decay_length": 1110}),
        ("multistep", {"milestones": [10, 20], "unit": "epoch"}),
        ("triangular2", {"step_size_up": 138}),
    ],
)
def test_what_was_meant_does_not_warn(name, settings):
    assert warnings_of(name, **settings) == []


def test_a_users_own_schedule_is_judged_too():
    @dataclass(frozen=True, kw_only=True)
    class Cliff(Schedule):
        edge: int = 1000

        def shape(self, t, length):
            return self.max_lr * (t < self.edge)

    assert "last 97 of 100 steps. Check schedule.edge" in review(Cliff(max_lr=1, edge=3), Horizon(100, 10))[0]


def test_momentum_that_never_moves():
    assert "has no effect" in make_trial(momentum=InverseMomentum(), schedule=Constant(max_lr=0.05)).warnings[0]


def test_plateau_reads_each_score_once_and_gives_the_same_rates():
    class Counting(float):
        comparisons = 0

        def __lt__(self, other):
            Counting.comparisons += 1
            return float(self) < other

    schedule, history, rates = Plateau(max_lr=1, patience=2, factor=0.9, warmup_steps=5), History(), []
    for step, score in enumerate(np.random.default_rng(0).random(300)):
        rates.append(schedule(np.array([step]), Horizon(300, 1, history))[0])
        history.append((step + 1, Counting(score)))
    assert Counting.comparisons < 300
    np.testing.assert_array_equal(rates, schedule(np.arange(300), Horizon(300, 1, tuple(history))))
    assert rates[-1] < 0.01
