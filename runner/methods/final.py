"""The test of the finalists on fresh seeds, which no choice has seen.

A verdict is given only at a look, and all the looks together spend no more than the error rate. So it holds however
often it is read, and however often the budget is raised.
"""

import itertools
import math
from collections.abc import Iterator, Mapping

from runner.methods.history import History, Judge, Order
from runner.statistics.looks import PLANNED, look_level

FIRST_FRESH = 5  # the first replicate that tests; those before it tune
FIRST_LOOK = 4  # the seeds at the first look; each later one has twice as many
EARLY_SHARE = 0.1  # of the error rate, for the looks on the way; the rest is for the end of each budget


def next_tests(
    history: History, finalists: Mapping[str, Order], left: int, workers: int, most_seeds: int
) -> list[Order] | Judge:
    """Brings the finalists to the same seeds, and then to more for as long as a pair is open."""
    last = history.standing_looks[-1] if history.standing_looks else None
    counts = {name: sum(each.order.is_like(finalists[name]) for each in history.tests(name)) for name in finalists}
    active = {name: finalists[name] for name in finalists if not (last and name in last.stopped and counts[name])}
    seeds = max((counts[name] for name in active), default=0)
    affordable = list(itertools.islice(_missing(history, active, most_seeds), left + 1))
    if len(affordable) > left:  # a seed that only some could have would pair with nothing
        affordable = [(count, order) for count, order in affordable if count < affordable[-1][0]]
    if catching_up := [order for count, order in affordable if count <= seeds]:
        return catching_up

    is_new = last is None or any(count > last.counts.get(name, 0) for name, count in counts.items())
    is_news = last is not None and any(name not in last.counts and count for name, count in counts.items())
    due = max(FIRST_LOOK, 2 * max(last.counts.values())) if last else FIRST_LOOK
    if affordable and len(finalists) > 1:
        is_worth_a_look = affordable[-1][0] > seeds + 1  # to save one seed, the wider interval is too high a price
        if (seeds >= due and is_worth_a_look) or is_news:
            return _judge(history, most_seeds, ends_budget=False)
        if is_open(history):
            # Half of what is left at most, so that a wrong guess of the time can be put right.
            rounds = max(min(due - seeds, left // 2 // len(active)), math.ceil(workers / len(active)))
            return [order for count, order in affordable if count <= seeds + rounds]
    can_judge = sum(count >= 2 for count in counts.values()) >= 2
    if can_judge and (is_new or (last and not (last.ends_budget or last.is_decided))):
        return _judge(history, most_seeds, ends_budget=True)
    return []


def is_open(history: History) -> bool:
    """Whether more seeds could change the verdict. With few, a forecast that they could not is not trusted."""
    if not history.standing_looks:
        return True
    last = history.standing_looks[-1]
    return not last.is_decided and (last.is_worth_going_on or max(last.counts.values()) < PLANNED[0])


def _missing(history: History, finalists: Mapping[str, Order], most_seeds: int) -> Iterator[tuple[int, Order]]:
    """The tests that are yet to be trained, seed by seed, each with the number of seeds that it would make."""
    testing = [each for each in history.trainings if each.order.purpose == "testing"]
    lost = {
        each.order.replicate
        for each in testing
        if each.state == "failed" and history.candidate(each.order) not in history.set_aside
    }
    done = {
        name: {each.order.replicate for each in testing if each.order.is_like(recipe)}
        for name, recipe in finalists.items()
    }
    replicates = (replicate for replicate in itertools.count(FIRST_FRESH) if replicate not in lost)
    for count, replicate in zip(range(1, most_seeds + 1), replicates, strict=False):
        for name, recipe in finalists.items():
            if replicate not in done[name]:
                yield count, Order("testing", recipe.setting, recipe.numbers, replicate)


def _judge(history: History, most_seeds: int, *, ends_budget: bool) -> Judge:
    ends = sum(look.ends_budget for look in history.looks)
    early_level = EARLY_SHARE * look_level(len(history.looks) - ends, planned=False)
    end_level, after_it = ((1 - EARLY_SHARE) * look_level(look, planned=False) for look in (ends, ends + 1))
    if ends_budget:
        return Judge(end_level, after_it, most_seeds, ends_budget=True)
    return Judge(early_level, end_level, most_seeds)
