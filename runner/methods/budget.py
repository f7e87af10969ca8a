"""The method within a budget: search once, and then test the finalists on fresh seeds.

`search` chooses recipes among the points of `space`, by the model in `losses`, and `final` tests them. This file
shares the budget out between them. Costs count in full trainings.
"""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from runner.methods import final
from runner.methods.history import History, Judge, Order, Training
from runner.methods.search import Search

SHORT_SHARE = 0.2  # of the search
SHORT_RUNS_PER_KEY = 15  # at most
SHORT_BATCH = 4  # that are chosen at once, at the least
TESTING_SHARE = 1 / 3
LEAST_TUNING = 2  # trainings, beyond a full run of every candidate
LEAST_SEEDS = 3
BASELINE_SEEDS = 5  # if half the budget covers them: with fewer, a real gain over a baseline often cannot be shown
TRAININGS_PER_PAIR = 4  # of finalists, at the least
RUNS_PER_SEED = 12  # that tune in full, before the search takes another seed
LAST_RUNS = 3  # that try the favourites, since only a recipe that has had a full run is advised
ROUNDING = 1e-9


class Outlook(NamedTuple):
    """How a budget is spent. What the search cannot use goes to the test, and what that does not need is saved."""

    short: float
    screening: int  # one full run of each candidate
    tuning: int
    testing: int
    finalists: int  # 0 if there is no verdict
    least: int  # the least budget that gives an answer
    least_to_test: int | None  # and that gives a verdict, if any does


@dataclass(frozen=True)
class Budgeted:
    most_seeds: int

    def outlook(self, history: History, budget: float) -> Outlook:
        """It depends on the history's candidates, and not on its trainings."""
        names, tunable = history.candidates, _tunable(history)
        least_tuning, whole = LEAST_TUNING if tunable else 0, math.floor(budget + ROUNDING)
        screening = len(_to_screen(history, will_test=True))
        least_to_test = None
        if history.seeds_matter and len(names) > 1 and self.most_seeds > 1:
            least_to_test = screening + least_tuning + self._least_test
        testing = finalists = 0
        if least_to_test is not None and whole >= least_to_test:
            room = whole - screening - least_tuning
            for_baseline = min(2 * BASELINE_SEEDS, whole // 2) if history.baseline else 0
            testing = min(max(round(TESTING_SHARE * whole), self._least_test, for_baseline), room) if tunable else room
            finalists = _finalist_count(testing, len(names))
            testing = finalists * min(testing // finalists, self.most_seeds)
        else:
            screening = len(names)

        searching = max(whole - testing - screening, 0) if tunable else 0
        short = 0.0
        if shares := [each.short for each in history.settings if each.short < 1 and each.candidate in tunable]:
            keys = {key for each in history.settings for key in each.ranges} | _choice_keys(history)
            wanted = min(SHORT_SHARE * (searching + screening), SHORT_RUNS_PER_KEY * len(keys) * max(shares))
            short = min(max(round(wanted), 1), searching)
        tuning = searching - int(short)
        return Outlook(short, screening, tuning, testing, finalists, len(names) + least_tuning, least_to_test)

    def next(self, history: History, left: float, workers: int) -> Sequence[Order] | Judge:
        tests = [each for each in history.trainings if each.order.purpose == "testing"]
        plan = self.outlook(history, left + sum(each.order.share for each in history.trainings))
        whole, search = math.floor(left + ROUNDING), Search(history)
        if not tests:
            kept = plan.testing if whole >= self._least_test else 0
            orders = _search(history, search, plan, left, kept, workers)
            if not (orders or _has_a_recipe(history)):  # there is nothing to test yet
                orders = _search(history, search, plan, left, 0, workers)
        elif _may_search_again(history):
            catching_up = max(len(history.tests(name)) for name in history.candidates)
            kept = max(plan.testing - len(tests), catching_up + self._least_test)
            orders = _search(history, search, plan, left, kept, workers) if whole > kept else []
        else:
            orders = _tune_latecomers(history, search, whole)
        if orders or not (tests or (plan.finalists and whole >= self._least_test)):
            return orders
        return final.next_tests(history, _finalists(history, search, whole), whole, workers, self.most_seeds)

    def best(self, history: History) -> dict[str, Order]:
        """Those that were tested come first, with the numbers that they were tested at."""
        tests = {name: own for name in history.candidates if (own := history.tests(name))}
        shared = min(map(len, tests.values()), default=0)

        def standing(name: str) -> tuple[int, float]:
            losses = np.array([each.loss for each in tests[name][:shared]])
            return int(np.isnan(losses).sum()), float(np.nansum(losses))

        tested = {name: tests[name][0].order for name in sorted(tests, key=standing)}
        return tested | {name: order for name, order in Search(history).ranking().items() if name not in tested}

    @property
    def _least_test(self) -> int:
        return 2 * min(LEAST_SEEDS, self.most_seeds)


def importance(history: History, candidate: str) -> dict[str, float]:
    """How much each key seems to matter to the candidate's loss, as shares of 1, the largest first."""
    return Search(history).importance(candidate)


def _search(history: History, search: Search, plan: Outlook, left: float, kept: int, workers: int) -> list[Order]:
    """Short runs, then a full run of every candidate, and then the full runs that are worth most."""
    unscreened = [name for name in _to_screen(history, will_test=kept > 0) if not _is_screened(history, name)]
    room = left - kept - len(unscreened) + ROUNDING
    return (
        _short_runs(history, search, plan.short, room, workers)
        or _screening(search, unscreened, min(workers, math.floor(left + ROUNDING)))
        or _tuning(history, search, plan, math.floor(left - kept + ROUNDING), workers)
    )


def _short_runs(history: History, search: Search, planned: float, room: float, workers: int) -> list[Order]:
    spent = sum(each.order.share for each in search.trainings if each.order.share < 1)
    longest = max((each.short for each in history.settings if each.short < 1), default=math.inf)
    batch = max(workers, SHORT_BATCH) if search.trainings else workers
    count = min(batch, math.floor(min(planned - spent + ROUNDING, room) / longest))
    return search.short_runs(_tunable(history), count) if count > 0 else []


def _screening(search: Search, names: Sequence[str], count: int) -> list[Order]:
    """The most promising first, in case the time runs out. Each gets a try before any gets another."""
    tries = [search.history.candidate(each.order) for each in _full_runs(search.history)]
    in_line = [name for name in dict.fromkeys([*search.ranking(), *names]) if name in names] if names else []
    return list(
        itertools.islice(
            (order for name in sorted(in_line, key=tries.count) for order in search.favourites([name])), count
        )
    )


def _tuning(history: History, search: Search, plan: Outlook, runs: int, workers: int) -> list[Order]:
    tunable, done = _tunable(history), _full_runs(history)
    if runs < 1 or not tunable:
        return []
    count = min(max(workers, len(done) // 20), math.ceil(runs / 2))
    ranking = search.ranking()
    likely = [name for name in _in_line(history, ranking)[: max(plan.finalists, 1)] if name in ranking]
    beyond = _beyond(search, [ranking[name] for name in likely if name in tunable], runs)

    # A further seed is worth taking only if a few runs can share it. A lone candidate's last runs take one, to expose a
    # lucky favourite. Among several candidates, the test does that.
    due = (len(done) - plan.screening + min(runs - LAST_RUNS, 0)) // RUNS_PER_SEED
    if len(tunable) == 1 and plan.tuning >= 2 * LAST_RUNS:
        if runs <= LAST_RUNS:
            due += 1
        else:
            count = min(count, runs - LAST_RUNS)
    if len(beyond) >= count:
        return beyond[:count]
    first = max([0, min(due, final.FIRST_FRESH - 1), *(each.order.replicate for each in done)])
    choose = search.favourites if runs <= LAST_RUNS else search.full_runs
    replicates = range(first, final.FIRST_FRESH) if history.seeds_matter else [0]
    chosen = next(filter(None, (choose(_needs_a_turn(history) or tunable, count, each) for each in replicates)), [])
    return [*beyond, *(order for order in chosen if order not in beyond)][:count]


def _beyond(search: Search, likely: Sequence[Order], runs: int) -> list[Order]:
    """Runs at rates past those that the likely finalists have had in full.

    The rate matters most, and the model is slow to raise it: where short runs learn nothing, low rates look best. So
    the first runs raise it fourfold for as long as that helps, and with no short runs to locate it, lower it too. The
    last try half or twice a best rate that is the lowest or the highest of several.
    """
    is_located = sum(each.order.share < 1 for each in search.trainings) >= SHORT_BATCH
    steps = [4] if runs > LAST_RUNS else []
    if not is_located:
        steps = [4, -4]
    if likely and (orders := search.beyond(likely[0], steps)):
        return orders
    at_an_edge = [best for best in likely if runs <= len(likely) and len(search.open_sides(best)) == 1]
    return [order for best in at_an_edge for order in search.beyond(best, [2, -2])]


def _needs_a_turn(history: History) -> list[str]:
    """A baseline that is tuned gets half the full runs of any other candidate, or to beat it would mean little."""
    names = [history.candidate(each.order) for each in _full_runs(history)]
    most = max(map(names.count, names), default=0)
    return [name for name in _tunable(history) if name == history.baseline and 2 * names.count(name) < most]


def _may_search_again(history: History) -> bool:
    """With one candidate against a fixed one, a raised budget goes on searching. Among several, it goes on testing."""
    if len(history.candidates) != 2 or len(_tunable(history)) != 1 or not history.looks:
        return False
    last = history.looks[-1]
    is_testing = any(each.order.purpose == "testing" for each in history.trainings[last.trainings :])
    return not is_testing and (last.ends_budget or not final.is_open(history))


def _tune_latecomers(history: History, search: Search, left: int) -> list[Order]:
    """A candidate that was added once the test had begun gets a full run, and a few more if it can still catch up."""
    seeds = max(len(history.tests(name)) for name in history.candidates)
    late = _latecomers(history)
    for name in late:
        runs = sum(history.candidate(each.order) == name for each in _full_runs(history))
        if left and not _is_screened(history, name) and (orders := search.favourites([name])):
            return orders
        has_room = runs <= LEAST_TUNING and left > len(late) * (seeds + 1)
        if has_room and (orders := search.full_runs([name], 1, 0)):
            return orders
    return []


def _finalists(history: History, search: Search, left: int) -> dict[str, Order]:
    """Those whose test has begun, and those that join now. The next in line joins once the others are decided."""
    ranking = search.ranking()
    tests = [each.order for each in history.trainings if each.order.purpose == "testing"]
    recipes = {name: order for name, order in ranking.items() if order.share == 1 or name == history.baseline}
    for number, setting in enumerate(history.settings):
        if setting.candidate == history.baseline and history.baseline not in _tunable(history):
            recipes[setting.candidate] = Order("testing", number, {})
    finalists = {name: order for order in tests if (name := history.candidate(order)) in history.candidates}
    seeds = max((len(history.tests(name)) for name in finalists), default=0)
    has_searched_again = _may_search_again(history) and len(history.trainings) > history.looks[-1].trainings
    if has_searched_again and left >= seeds:  # a test can begin anew, but not go back to a recipe that it has left
        finalists |= {name: order for name, order in recipes.items() if not any(map(order.is_like, tests))}

    waiting = [name for name in _in_line(history, ranking) if name in recipes and name not in finalists]
    if not history.looks:
        joining = waiting[: max(_finalist_count(left + len(tests), len(history.candidates)) - len(finalists), 0)]
    elif late := [name for name in waiting if name in _latecomers(history)]:
        joining = late
    else:
        is_caught_up = finalists.keys() <= history.looks[-1].counts.keys()
        joining = waiting[:1] if len(finalists) < 2 or (is_caught_up and not final.is_open(history)) else []
    return finalists | {name: recipes[name] for name in joining[: left // max(seeds, 1)]}


def _in_line(history: History, ranking: Sequence[str] | dict[str, Order]) -> list[str]:
    """The baseline, the model's favourite, the winner of the first seed's full runs, and then the rest by the model."""
    first_seed = [each for each in _full_runs(history) if each.state == "completed" and each.order.replicate == 0]
    winners = [history.candidate(each.order) for each in sorted(first_seed, key=lambda each: each.loss)[:1]]
    names = [history.baseline, *list(ranking)[:1], *winners, *ranking]
    return [name for name in dict.fromkeys(names) if name in history.candidates]


def _finalist_count(trainings: int, candidates: int) -> int:
    """
    >>> [_finalist_count(trainings, 8) for trainings in (4, 11, 12, 24, 60)]
    [2, 2, 3, 4, 6]
    """
    count = candidates
    while count > 2 and TRAININGS_PER_PAIR * math.comb(count, 2) > trainings:
        count -= 1
    return count


def _tunable(history: History) -> list[str]:
    """The candidates that have more than one recipe."""
    owners = [each.candidate for each in history.settings]
    with_ranges = {each.candidate for each in history.settings if each.ranges}
    return [name for name in history.candidates if name in with_ranges or owners.count(name) > 1]


def _choice_keys(history: History) -> set[str]:
    pairs = {pair for each in history.settings for pair in each.choices.items()}
    keys = [key for key, _ in pairs]
    return {key for key in keys if keys.count(key) > 1}


def _to_screen(history: History, *, will_test: bool) -> list[str]:
    """All but a fixed baseline, if that is going to be tested anyway."""
    is_exempt = will_test and history.baseline not in _tunable(history)
    return [name for name in history.candidates if not (is_exempt and name == history.baseline)]


def _full_runs(history: History) -> list[Training]:
    return [each for each in history.trainings if each.order.purpose == "tuning" and each.order.share == 1]


def _has_a_recipe(history: History) -> bool:
    """Whether a candidate other than the baseline has completed a full run."""
    completed = [each.order for each in _full_runs(history) if each.state == "completed"]
    return any(history.candidate(order) != history.baseline for order in completed)


def _is_screened(history: History, name: str) -> bool:
    """Whether a full run has completed. A candidate whose rate is too high gets a few tries."""
    states = [each.state for each in _full_runs(history) if history.candidate(each.order) == name]
    return "completed" in states or len(states) >= (3 if name in _tunable(history) else 1)


def _latecomers(history: History) -> list[str]:
    """The candidates that had no training before the test began, and have had no test."""
    start = next(place for place, each in enumerate(history.trainings) if each.order.purpose == "testing")
    known = {
        history.candidate(each.order)
        for place, each in enumerate(history.trainings)
        if place < start or each.order.purpose == "testing"
    }
    return [name for name in _to_screen(history, will_test=True) if name not in known]
