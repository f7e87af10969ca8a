"""The method within a budget, in worlds whose best is known and in replays of stored trainings."""

import math

import numpy as np
import pytest

from benchmarks.budget.ours import Ours
from benchmarks.budget.peers import random_search
from benchmarks.budget.worlds import replay_of
from runner.methods.budget import Budgeted, importance
from runner.methods.history import RATE, History, Judge, Order, Range, Setting, Training
from runner.methods.looks import take_look, verdict_at
from runner.methods.search import Search
from runner.statistics.samples import Sample

METHOD = Budgeted(most_seeds=1000)
RATES = {RATE: Range(2**-10, 2**10, 1)}


def candidates(names, short=1 / 9, **keys):
    return History([Setting(name, RATES, {"optimizer": name}, short) for name in names], **keys)


def against_today(ranges=RATES, short=1 / 9):
    return History([Setting("tuned", ranges, short=short), Setting("today")], "today")


def bowl(order, best=0.0, noise=0.002):
    """Least at a rate of 2 ** best, and 1 there. Today's rate is 1."""
    doublings = math.log2(order.numbers.get(RATE, 1))
    luck = np.random.default_rng([order.setting, order.replicate, round(100 * doublings) + 2000]).normal(0, noise)
    return order.share**-0.1 * math.sqrt(1 + 0.1 * (doublings - best) ** 2) + luck


def samples(history):
    tests = {name: history.tests(name) for name in history.candidates}
    return [Sample(name, -np.array([each.loss for each in own])) for name, own in tests.items() if own]


def verdict(history):
    return verdict_at(history.standing_looks, samples(history), 0, history.baseline)


def spent(history):
    return round(sum(each.order.share for each in history.trainings), 9)


def spend(history, loss, budget, workers=1):
    """Brings the spending up to `budget`, and gives the batches. An infinite loss diverges, and None fails."""
    batches = []
    while asked := METHOD.next(history, budget - spent(history), workers):
        if isinstance(asked, Judge):
            history.looks.append(take_look(history, asked, samples(history), 0))
            continue
        batches.append(asked)
        for order in asked:
            value = loss(order)
            state = "failed" if value is None else "diverged" if value == math.inf else "completed"
            history.trainings.append(Training(order, state, value if state == "completed" else math.nan))
    return batches


def doublings_of_best(history, name):
    return math.log2(METHOD.best(history)[name].numbers[RATE])


@pytest.mark.parametrize("seed", [*range(6), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(6, 60))])
def test_no_budget_is_exceeded_nothing_is_trained_twice_and_no_test_sees_a_seed_that_tuned(seed):
    random = np.random.default_rng(seed)
    short, best = random.choice([1 / 9, 1]), random.uniform(-5, 5)
    history = against_today(short=short)
    if seed % 2:
        history = candidates("abcde"[: random.integers(2, 6)], short, baseline=random.choice([None, "b"]))

    def loss(order):
        return random.choice([None, math.inf, bowl(order, best, noise=0.05)], p=[0.03, 0.07, 0.9])

    budget = METHOD.outlook(history, 0).least
    for more in (0, 1, random.integers(16), random.integers(24)):
        budget += int(more)
        spend(history, loss, budget, workers=int(random.integers(1, 9)))
        assert spent(history) <= budget
    orders = [each.order for each in history.trainings]
    assert len(set(map(repr, orders))) == len(orders)
    tuning, testing = ({each.replicate for each in orders if each.purpose == kind} for kind in ("tuning", "testing"))
    assert not tuning & testing
    for own in map(history.tests, history.candidates):
        assert all(each.order.is_like(own[0].order) for each in own)


@pytest.mark.parametrize("short", [1 / 9, 1])
@pytest.mark.parametrize("best", [-7, 5])
def test_a_rate_that_is_far_off_is_found(short, best):
    spend(history := against_today(short=short), lambda order: bowl(order, best), 18)
    assert doublings_of_best(history, "tuned") == pytest.approx(best, abs=0.6)
    assert verdict(history).named("better") == ["tuned"]


@pytest.mark.parametrize(
    "scored",
    [lambda loss: loss - 1, lambda loss: -1 / loss, lambda loss: 1e3 * loss - 5e3, lambda loss: 1e-8 * loss],
    ids=["least at zero", "an accuracy", "far below zero", "tiny"],
)
def test_a_score_may_have_any_sign_and_size(scored):
    spend(history := against_today(short=1), lambda order: scored(bowl(order, 4)), 18)
    assert doublings_of_best(history, "tuned") == pytest.approx(4, abs=0.6)


def test_where_the_first_rates_diverge_it_goes_lower_and_stays_there():
    spend(history := candidates("ab"), lambda order: math.inf if order.numbers[RATE] > 0.02 else bowl(order, -7), 16)
    assert doublings_of_best(history, verdict(history).leader) == pytest.approx(-7, abs=0.6)
    assert sum(each.state == "diverged" and each.order.share == 1 for each in history.trainings) <= 1


def test_after_a_first_choice_fails_another_is_tried():
    settings = [Setting("tuned", RATES, {"batch": batch}) for batch in ("256", "128")]
    spend(history := History([*settings, Setting("today")], "today"), lambda o: bowl(o) if o.setting else None, 14)
    assert [each.state for each in history.trainings[:2]] == ["failed", "completed"]
    assert METHOD.best(history)["tuned"].setting == 1


def test_eight_settings_with_choices_among_them():
    ranges = RATES | {f"x{number}": Range(0, 100, 20, in_ratios=False, is_whole=True) for number in range(5)}
    settings = [Setting("tuned", ranges, {"size": size, "kind": kind}, 1 / 9) for size in "124" for kind in "ab"]
    history = History([*settings, Setting("today", {}, settings[0].choices)], "today")

    def loss(order):
        is_good = history.settings[order.setting].choices["kind"] == "b"
        return bowl(order, 3) * (1 + (order.numbers.get("x3", 20) / 100 - 0.7) ** 2) * (1 if is_good else 1.2)

    spend(history, loss, 30)
    best = METHOD.best(history)["tuned"]
    assert loss(best) < 1.03
    assert all(isinstance(best.numbers[key], int) for key in list(ranges)[1:])
    assert set(list(importance(history, "tuned"))[:3]) == {RATE, "x3", "kind"}


@pytest.mark.parametrize("workers", [1, 2])
def test_with_few_trainings_and_no_short_runs_the_rate_is_found_before_the_other_settings(workers):
    history = against_today(RATES | {f"x{number}": Range(0.001, 1, 0.01) for number in range(3)}, short=1)
    spend(history, lambda order: bowl(order, 4.5), 11, workers)
    assert doublings_of_best(history, "tuned") == pytest.approx(4.5, abs=1)


def test_a_candidate_whose_one_short_run_was_far_too_high_is_screened_at_a_rate_that_suits_the_others():
    history = History([Setting(name, RATES, {"schedule": name}, 1 / 9) for name in "ab"])
    orders = [Order("tuning", setting, {RATE: rate}, 0, 1 / 9) for setting, rate in enumerate([1, 256])]
    orders += [orders[0]._replace(numbers={RATE: rate}) for rate in (0.25, 4, 16)]
    history.trainings += [Training(order, "completed", bowl(order)) for order in orders]
    (order,) = Search(history).favourites(["b"])
    assert order.numbers[RATE] <= 4


def test_a_slow_starter_wins():
    def loss(order):
        return bowl(order, 2) * (1 if order.setting != 4 else 0.93 if order.share == 1 else 1.3)

    spend(history := candidates("abcdef"), loss, 20)
    assert verdict(history).leader == "e"


def test_where_full_runs_want_a_lower_rate_than_short_ones_the_finalists_try_lower_ones():
    spend(history := candidates("abcd"), lambda order: bowl(order, -1 if order.share == 1 else 2), 25)
    for name in verdict(history).by_name:
        full = [each.order for each in history.trainings if each.order.share == 1]
        lowest = min(order.numbers[RATE] for order in full if history.candidate(order) == name)
        assert math.log2(lowest) < doublings_of_best(history, name) or doublings_of_best(history, name) <= -0.5


@pytest.mark.parametrize("names", ["", "ab", "abcde"])
def test_the_plan_says_whether_there_will_be_a_verdict_and_the_least_budget_for_one(names):
    def new():
        return candidates(names, short=1) if names else against_today(short=1)

    least = METHOD.outlook(new(), 0).least_to_test
    for budget in (least - 1, least, least + 2):
        plan = METHOD.outlook(history := new(), budget)
        spend(history, bowl, budget)
        assert bool(plan.finalists) == bool(history.looks) == (budget >= least)
        assert sum(each.order.purpose == "testing" for each in history.trainings) == plan.testing


def test_all_the_looks_together_spend_no_more_than_the_error_rate():
    history = History([Setting("a"), Setting("b")])
    for budget in (9, 10, 20, 40, 41, 90):
        spend(history, lambda order: (-1) ** (order.setting + order.replicate), budget)
    assert len(history.looks) >= 5
    assert 0.04 < sum(look.level for look in history.looks) <= 0.05


def test_once_the_finalists_are_decided_the_next_is_tested_and_then_the_rest_is_saved():
    history = History([Setting(name) for name in "abcd"])
    spend(history, lambda order: bowl(order) + order.setting, 12)
    assert verdict(history).beaten == ["b"]
    spend(history, lambda order: bowl(order) + order.setting, 100)
    assert verdict(history).beaten == ["b", "c", "d"]
    assert spent(history) < 30


def test_a_baseline_is_tested_however_it_screened():
    spend(history := candidates("abcd", short=1, baseline="d"), lambda order: bowl(order) + order.setting, 14)
    assert set(verdict(history).by_name) == {"a", "d"}


def test_a_raised_budget_finds_and_tests_a_new_recipe_though_the_first_lost_to_todays():
    history = against_today({RATE: Range(2, 2**10, 2)}, short=1)

    def loss(order):
        return 1.2 + bowl(order, 0) / 1000 if order.setting else bowl(order, 10) + (order.numbers[RATE] < 600)

    spend(history, loss, 9)
    assert verdict(history).named("worse") == ["tuned"]
    spend(history, loss, 30)
    assert verdict(history).named("better") == ["tuned"]


def test_the_last_runs_expose_a_favourite_that_was_lucky_on_one_seed():
    def loss(order):
        return math.inf if order.replicate and order.numbers.get(RATE, 1) > 10 else bowl(order, 4)

    spend(history := against_today(), loss, 25)
    assert doublings_of_best(history, "tuned") <= math.log2(10)


def test_where_low_rates_and_short_runs_learn_nothing_it_finds_the_high_rate_that_does():
    def loss(order):
        doublings = math.log2(order.numbers.get(RATE, 1))
        return (
            0.4 if order.share == 1 and 4 < doublings < 7 else 0.7 + doublings / 1000 * (-1 if order.share == 1 else 1)
        )

    spend(history := against_today({RATE: Range(1, 2**8, 1)}), loss, 25)
    assert 4 < doublings_of_best(history, "tuned") < 7


@pytest.mark.parametrize("highest", [1.5, 0.1])
def test_where_only_short_runs_survive_high_rates_it_goes_on_until_a_full_run_does(highest):
    def loss(order):
        return math.inf if order.share == 1 and order.numbers.get(RATE, 0) > highest else bowl(order, 3)

    spend(history := against_today(), loss, 14)
    best = METHOD.best(history)["tuned"]
    assert best.share == 1
    assert best.numbers[RATE] <= highest


def test_workers_are_kept_busy():
    batches = spend(history := candidates("abcd"), bowl, 30, workers=4)
    assert spent(history) / sum(4 * math.ceil(len(batch) / 4) * batch[0].share for batch in batches) > 0.7


def test_it_goes_on_from_any_point_as_if_it_had_not_stopped():
    batches = spend(whole := against_today(), lambda order: bowl(order, 2), 12)
    resumed = against_today()
    resumed.trainings += whole.trainings[: sum(map(len, batches[:4]))]
    spend(resumed, lambda order: bowl(order, 2), 12)
    assert resumed == whole


@pytest.mark.slow
def test_on_real_trainings_it_beats_random_search_and_its_intervals_hold():
    methods = [Ours(replay_of("candidates/teacher", number)) for number in range(40)]
    own = np.mean([method.replay.regret(method.spend(25)) for method in methods])
    replays = [replay_of("candidates/teacher", number) for number in range(400)]
    assert own < 0.6 * np.mean([replay.regret(random_search(replay, 25)) for replay in replays])
    assert sum(method.intervals_hold() for method in methods) >= 36
