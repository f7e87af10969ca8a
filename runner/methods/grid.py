"""Tunes every candidate on a grid of rates inside each replicate, and adds replicates from look to look.

A *rung* counts factors from the config's own rate, which is rung 0. The first replicates, the *pilots*, search as far
as they must, and every replicate then tries a window of rungs around their best.
"""

import collections
import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from runner.methods.history import RATE, History, Judge, Order
from runner.statistics.looks import PLANNED, look_level

CLIMB_WIDTH = 3
REACH = 9  # rungs past the first window, to each side


@dataclass(frozen=True, kw_only=True)
class Grid:
    """Each replicate tries `rates` rungs. If it `climbs`, it tries three, and more while they improve."""

    rates: int = 7
    factor: float = 2.0
    climbs: bool = False
    tuning_seeds: int = 1
    seeds: int | None = None  # None: look at each of `PLANNED`, until more would not change the advice
    at_once: int = 1000  # the most tuning trainings that may wait for their test

    @property
    def width(self) -> int:
        return CLIMB_WIDTH if self.climbs else self.rates

    def rungs(self, start: float) -> dict[int, float]:
        """The rate of each."""
        reach = self.rates // 2 + REACH
        return {rung: float(f"{start * self.factor**rung:.4g}") for rung in range(-reach, reach + 1)}

    def next(self, history: History, left: float, workers: int) -> Sequence[Order] | Judge:
        searches = self._searches(history)
        if orders := [order for search in searches for order in search.pilot_orders()]:
            return sorted(orders, key=lambda order: order.replicate)
        reached = max(history.looks[-1].counts.values()) if history.looks else 0
        goal = self._goal(history, reached) if history.seeds_matter else 1
        stopped = history.looks[-1].stopped if history.looks else ()
        if behind := [search for search in searches if search.name not in stopped and search.tested < goal]:
            return self._advance(behind, goal)
        counts = {search.name: len(history.tests(search.name)) for search in searches}
        if not history.seeds_matter or (history.looks and counts == history.looks[-1].counts):
            return ()
        is_planned = history.looks[0].level == look_level(0, planned=True) if history.looks else self.seeds is None
        level, next_level = (look_level(len(history.looks) + later, is_planned) for later in (0, 1))
        return Judge(level, next_level, horizon=PLANNED[-1] if self.seeds is None and goal > reached else goal)

    def best(self, history: History) -> dict[str, Order]:
        return {search.name: search.best() for search in self._searches(history)}

    def _searches(self, history: History) -> list["_Search"]:
        first_count = max(history.looks[0].counts.values()) if history.looks else self.seeds or PLANNED[0]
        pilots = range(min(self.tuning_seeds, first_count))
        return [_Search(self, history, name, pilots) for name in history.candidates]

    def _goal(self, history: History, reached: int) -> int:
        """The replicates at the next look, or at the last if none is to follow."""
        if self.seeds is not None:
            return self.seeds
        if history.looks and not history.looks[-1].is_worth_going_on:
            return reached
        return next((count for count in PLANNED if count > reached), reached)

    def _advance(self, behind: Sequence["_Search"], goal: int) -> list[Order]:
        """Tune the next few replicates, and then test them. Costly ones begin singly, to show mistakes soon."""
        first = min(search.tested for search in behind)
        count = max(self.at_once // (self.width * sum(len(search.settings) for search in behind)), 1)
        last = first + 1 if self.climbs and first < 2 else min(first + count, goal)
        wanted = [(search, number) for number in range(first, last) for search in behind if search.tested <= number]
        tuning = [order for search, number in wanted for order in search.tuning_orders(number)]
        return tuning or [search.test(number) for search, number in wanted]


class _Walk(NamedTuple):
    """How far one setting's search for a rate has come."""

    orders: list[Order]  # that it waits for
    losses: dict[int, float]  # by rung, summed over its replicates. Empty while it waits
    best: int


class _Ladder:
    """One setting at each rate that it can take."""

    def __init__(self, grid: Grid, history: History, number: int, pilots: range) -> None:
        self.grid, self.number = grid, number
        low, high, start, *_ = history.settings[number].ranges[RATE]
        self.rates = {rung: rate for rung, rate in grid.rungs(start).items() if low <= rate <= high or rung == 0}
        self.losses = {  # infinite, where there is no score
            (order.replicate, order.numbers[RATE]): loss if state == "completed" else math.inf
            for order, state, loss in history.trainings
            if order.setting == number and order.purpose == "tuning"
        }
        self.pilot = self._walk(pilots, centre=0, most=len(self.rates))

    def in_replicate(self, replicate: int) -> _Walk:
        return self._walk([replicate], self.pilot.best, most=self.grid.rates)

    def order(self, rung: int, replicate: int) -> Order:
        return Order("tuning", self.number, {RATE: self.rates[rung]}, replicate)

    def loss(self, rung: int, replicate: int) -> float:
        return self.losses[replicate, self.rates[rung]]

    def _walk(self, replicates: Sequence[int], centre: int, most: int) -> _Walk:
        """Try the window around `centre`, and then go past its edge while the best lies there, up to `most` rungs.

        At a floor the window stops, and reaches further up. Ties go to the centre; if all diverged, the way is down.
        """
        rungs = sorted(sorted(self.rates, key=lambda rung: (abs(rung - centre), rung))[: self.grid.width])
        while True:
            untried = [(rung, r) for r in replicates for rung in rungs if (r, self.rates[rung]) not in self.losses]
            if untried:
                return _Walk([self.order(*each) for each in untried], {}, centre)
            losses = {rung: sum(self.loss(rung, r) for r in replicates) for rung in rungs}
            best = min(rungs, key=lambda rung: (losses[rung], abs(rung - centre), rung))
            best = min(rungs) if math.isinf(losses[best]) else best
            beyond = [rung for rung in (best - 1, best + 1) if rung in self.rates and rung not in rungs]
            if not beyond or len(rungs) >= most:
                return _Walk([], losses, best)
            rungs.append(beyond[0])


class _Standing(NamedTuple):
    """How a setting did at one rate, over the replicates. The least is the best."""

    share_diverged: float
    shortfall: float  # its mean loss above that of each replicate's choice
    distance: int  # from the centre


class _Search:
    """One candidate. With no test score, the run that chose a rate would flatter it, so further seeds test that."""

    def __init__(self, grid: Grid, history: History, name: str, pilots: range) -> None:
        self.name, self.pilots, self.has_test_score = name, pilots, history.has_test_score
        self.settings = [number for number, setting in enumerate(history.settings) if setting.candidate == name]
        self.ladders = [_Ladder(grid, history, n, pilots) for n in self.settings if history.settings[n].ranges]
        orders = (each.order for each in history.trainings)
        self.tested = sum(order.purpose == "testing" and order.setting in self.settings for order in orders)

    def pilot_orders(self) -> list[Order]:
        return [order for ladder in self.ladders for order in ladder.pilot.orders]

    def tuning_orders(self, replicate: int) -> list[Order]:
        if not self.has_test_score:
            return []
        return [order for ladder in self.ladders for order in ladder.in_replicate(replicate).orders]

    def test(self, number: int) -> Order:
        if not self.has_test_score:
            return self.best()._replace(purpose="testing", replicate=len(self.pilots) + number)
        if not self.ladders:
            return Order("testing", self.settings[0], {}, number)
        walks = {ladder: ladder.in_replicate(number) for ladder in self.ladders}
        ladder, walk = min(walks.items(), key=lambda item: item[1].losses[item[1].best])
        return ladder.order(walk.best, number)._replace(purpose="testing")

    def best(self) -> Order:
        """The setting that fell least short of each replicate's choice, among those that most replicates tried."""
        if not self.ladders:
            return Order("tuning", self.settings[0], {})
        replicates = range(self.tested) if self.has_test_score and self.tested else self.pilots
        shortfalls = collections.defaultdict[tuple[_Ladder, int], list[float]](list)
        for replicate in replicates:
            losses = {
                (ladder, rung): ladder.loss(rung, replicate)
                for ladder in self.ladders
                for rung in (ladder.in_replicate(replicate) if self.has_test_score else ladder.pilot).losses
            }
            for point, loss in losses.items():
                shortfalls[point].append(loss - min(losses.values()) if loss < math.inf else math.inf)
        standings = {}
        for (ladder, rung), own in sorted(shortfalls.items(), key=lambda item: (item[0][0].number, item[0][1])):
            if 2 * len(own) >= len(replicates):
                finite = [each for each in own if each < math.inf]
                shortfall = statistics.fmean(finite) if finite else rung  # if all diverged, lower is better
                standings[ladder, rung] = _Standing(
                    1 - len(finite) / len(own), shortfall, abs(rung - ladder.pilot.best)
                )
        ladder, rung = min(standings, key=standings.__getitem__)
        return ladder.order(rung, 0)
