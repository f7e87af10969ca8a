"""The search and its final, in replays of stored trainings and in worlds whose best is known."""

import math
from fractions import Fraction

import numpy as np
import pytest

from benchmarks.budget.honesty import has_false_winner, intervals_hold
from benchmarks.budget.methods import Ours, ours, random_search
from benchmarks.budget.worlds import STORED, Choice, Replay, ReplayOfEquals, World
from runner.statistics.intervals import ALPHA
from runner.statistics.samples import Sample
from runner.tasks.budget.final import Final
from runner.tasks.budget.search import FIRST_FRESH, Search, Setting
from runner.tasks.budget.spending import least_budget

NINTH = Fraction(1, 9)


@pytest.fixture(scope="module")
def teacher():
    return World.load(STORED / "teacher.npz")


def bowls(heights, best_rate=4, noise=0.001):
    """Each candidate's loss is a parabola in its rate, at every length."""
    means = np.add.outer(1 + np.array(heights), 0.05 * (np.arange(9) - best_rate) ** 2)[..., None, None]
    val, test = means + noise * np.random.default_rng(0).standard_normal((2, len(heights), 9, 3, 200))
    return World(val, test)


def spend(search, loss, budget, workers=1):
    """The batches with which `search` brings its spending up to `budget`."""
    batches, gains = [], {name: list(sample.gains) for name, sample in search.final.samples.items()}
    while batch := search.next_batch(budget - sum(search.spent.values()), workers):
        batches.append(batch)
        losses = {training: loss(training) for training in batch}
        search.tell(losses)
        if batch[0].purpose == "testing":
            for training, value in losses.items():
                gains.setdefault(search.candidate(training.recipe), []).append(-value if value < math.inf else math.nan)
            search.final.tell([Sample(name, np.array(own)) for name, own in gains.items()])
    search.final.close(math.floor(budget - sum(search.spent.values())))
    return batches


def noisy_bowl(training):
    luck = np.random.default_rng([training.recipe.setting, training.replicate]).normal(0, 0.02)
    return 1 + 0.05 * training.recipe.rung**2 + luck


@pytest.mark.parametrize("seed", range(30))
def test_no_budget_is_exceeded_and_nothing_is_trained_twice(seed):
    random = np.random.default_rng(seed)
    short, best = random.choice([NINTH, Fraction(1)]), random.integers(-6, 7)
    names = "abcdefgh"[: random.integers(2, 9)] * random.integers(1, 3)
    search = Search([Setting(name, range(-8, 9), short) for name in names], Final(baseline=random.choice([None, "b"])))

    def loss(training):
        return math.inf if random.random() < 0.1 else 1 + (training.recipe.rung - best) ** 2 / 20 + random.random() / 9

    trained, budget = [], least_budget([search])
    for more in (0, 1, random.integers(20), random.integers(60)):
        budget += int(more)
        trained += [each for batch in spend(search, loss, budget, random.integers(1, 9)) for each in batch]
        assert sum(map(search.cost, trained)) == sum(search.spent.values()) <= budget
        assert set(search.ranking()) == set(names)  # each has had a full run
    assert len({(each.recipe, each.replicate, search.cost(each)) for each in trained}) == len(trained)
    assert all((each.replicate >= FIRST_FRESH) == (each.purpose == "testing") for each in trained)
    tested = {each.recipe for each in trained if each.purpose == "testing"}
    assert len(tested) == len(search.finalists)  # a finalist keeps its recipe


@pytest.mark.parametrize("short", [NINTH, Fraction(1)])
def test_the_best_is_found_from_any_first_rate(short):
    world = bowls([0.03, 0, 0.06])
    for number in range(12):
        assert Ours(Replay(world, number), short=short).spend(25) == Choice(1, 4)


def test_a_slow_starter_wins(teacher):
    world = teacher.with_slow_starter(4)
    winner = world.truth.min(axis=1).argmin()
    assert world.val[winner, :, 0].mean(axis=1).min() > world.val[:, :, 0].mean(axis=2).min()
    assert {ours(Replay(world, number), 25).candidate for number in range(20)} == {winner}


def test_it_chooses_better_than_random_search(teacher):
    own, peer = (
        np.mean([teacher.regret(method(Replay(teacher, number), 25)) for number in range(60)])
        for method in (ours, random_search(Fraction(1)))
    )
    assert own < 0.6 * peer


def test_the_intervals_hold(teacher):
    assert np.mean([intervals_hold(Replay(teacher, number), 25, 3) for number in range(100)]) >= 0.9


def test_a_user_who_watches_and_extends_seldom_sees_a_false_winner_but_does_see_a_true_one(teacher):
    assert sum(has_false_winner(ReplayOfEquals(teacher, number), 2, (12, 20, 30)) for number in range(100)) <= 5
    assert all(has_false_winner(Replay(bowls([0, 0.02]), number), 2, (20,)) for number in range(5))


def test_all_the_looks_together_spend_no_more_than_the_error_rate():
    search, levels = Search([Setting(name, range(-3, 4), NINTH) for name in "ab"], Final(margin=0)), set()
    for budget in (12, 13, 20, 40, 41, 90):
        spend(search, noisy_bowl, budget)
        levels |= {(look.level, str(look.counts)) for look in search.final.verdict.looks}
    assert len(levels) >= 4
    assert ALPHA / 2 < sum(level for level, _ in levels) <= ALPHA


def test_once_the_finalists_are_decided_the_next_is_tested_and_then_the_rest_is_saved():
    method = Ours(Replay(bowls(np.arange(4) / 10), 0))
    method.spend(16)
    assert len(method.search.finalists) == 2
    method.spend(100)
    assert method.search.final.verdict.beaten == ["1", "2", "3"]
    assert method.replay.spent < 40


def test_a_baseline_is_tested_however_it_screened():
    search = Search([Setting(name, range(-3, 4), NINTH) for name in "abcd"], Final(baseline="d"))
    spend(search, lambda training: noisy_bowl(training) + training.recipe.setting, 16)
    assert set(search.finalists) == {"a", "d"}


def test_a_setting_that_wins_only_at_full_length_is_found():
    search = Search([Setting(name, range(-3, 4), NINTH) for name in "aabb"], Final())

    def loss(training):
        is_slow_starter = training.recipe.setting == 1
        return noisy_bowl(training) + is_slow_starter * (0.3 if training.purpose == "rates" else -0.3)

    spend(search, loss, 25)
    assert search.finalists["a"].setting == 1


def test_workers_are_kept_busy():
    search = Search([Setting(name, range(-8, 9), NINTH) for name in "abc"], Final())
    batches = spend(search, noisy_bowl, 25, workers=4)
    busy = sum(search.spent.values())
    assert busy / sum(4 * math.ceil(len(batch) / 4) * search.cost(batch[0]) for batch in batches) > 0.8
