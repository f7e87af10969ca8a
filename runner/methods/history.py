"""What a method is told of the candidates under one condition, and what it may ask for."""

import collections
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple, Protocol, Self, TypeAlias

RATE = "optimizer.lr"

Purpose: TypeAlias = Literal["tuning", "testing"]


class Range(NamedTuple):
    """The values that a number may take."""

    low: float
    high: float
    start: float  # the config's own
    in_ratios: bool = True
    is_whole: bool = False
    stride: int = 1  # if more, a search keeps to every so-many-th of its usual steps


@dataclass(frozen=True)
class Setting:
    """A candidate, with one value for each choice that is tuned. With no `ranges` it is trained as it is."""

    candidate: str
    ranges: Mapping[str, Range] = field(default_factory=dict)  # by config key
    choices: Mapping[str, str] = field(default_factory=dict)  # by config key: the tuned ones, and the candidate's own
    short: float = 1.0  # a short run's share of the length; 1 if there are none
    shape: Sequence[float] = ()  # its schedule's rate at 16 even times of a run, as shares of the peak, if known


class Order(NamedTuple):
    """One training. Only those for testing are judged, and only they see the test data."""

    purpose: Purpose
    setting: int  # its place in `History.settings`
    numbers: Mapping[str, float]  # one for each of the setting's ranges
    replicate: int = 0  # decides the seed and the split
    share: float = 1.0  # of the length, which is also its cost

    def is_like(self, other: "Order") -> bool:
        """Whether they train the same setting at the same numbers."""
        return self.setting == other.setting and self.numbers == other.numbers


class Training(NamedTuple):
    order: Order
    state: Literal["completed", "diverged", "failed"]
    loss: float = math.nan  # the validation score, signed so that less is better; NaN unless it completed


class Judge(NamedTuple):
    """Asks for a look: a verdict on the testing so far."""

    level: float  # the chance that any of its intervals misses
    next_level: float  # that of the look which would follow, for forecasts
    horizon: int  # the replicates that the method could reach
    ends_budget: bool = False  # whether no more could be tested for now


class Look(NamedTuple):
    """A look that was taken."""

    level: float
    next_level: float
    counts: Mapping[str, int]  # each tested candidate's replicates by then
    stopped: Sequence[str] = ()  # the candidates that are shown worse than another, and need no more
    is_decided: bool = False  # whether every pair with the leader, or the baseline, has its verdict
    is_worth_going_on: bool = True  # whether the horizon could decide a pair that is open
    ends_budget: bool = False
    trainings: int = 0  # how many the history held


@dataclass
class History:
    """A training that failed was tried again first, and says nothing of its score. It is not to be ordered again."""

    settings: Sequence[Setting]
    baseline: str | None = None
    trainings: list[Training] = field(default_factory=list)
    looks: list[Look] = field(default_factory=list)
    set_aside: Sequence[str] = ()  # the candidates that keep failing, and get no more trainings
    has_test_score: bool = True  # without one, a replicate that tuned cannot also test
    seeds_matter: bool = True  # if not, there is nothing to test

    @property
    def candidates(self) -> list[str]:
        names = dict.fromkeys(setting.candidate for setting in self.settings)
        return [name for name in names if name not in self.set_aside]

    def candidate(self, order: Order) -> str:
        return self.settings[order.setting].candidate

    def tests(self, candidate: str) -> list[Training]:
        """Those that count for its verdict, by replicate.

        A replicate on which any candidate failed counts for none, so that the rest stay paired.
        """
        testing = [each for each in self.trainings if each.order.purpose == "testing"]
        failed = [each.order for each in testing if each.state == "failed"]
        lost = {order.replicate for order in failed if self.candidate(order) not in self.set_aside}
        since = self.trainings[self._restarts().get(candidate, 0) :]
        own = [each for each in since if each.order.purpose == "testing" and self.candidate(each.order) == candidate]
        counted = [each for each in own if each.state != "failed" and each.order.replicate not in lost]
        return sorted(counted, key=lambda each: each.order.replicate)

    @property
    def standing_looks(self) -> list[Look]:
        """Those that give the verdict. A look is void once a candidate's test has begun anew."""
        restart = max(self._restarts().values(), default=0)
        return [look for look in self.looks if look.trainings > restart]

    def before_restart(self) -> Self | None:
        """As it stood before a test last began anew, if one has."""
        if not (restart := max(self._restarts().values(), default=0)):
            return None
        looks = [look for look in self.looks if look.trainings <= restart]
        return replace(self, trainings=self.trainings[:restart], looks=looks)

    def _restarts(self) -> dict[str, int]:
        """The place at which each candidate's test last began anew: at other numbers, on a replicate that it had."""
        places, tested = {}, collections.defaultdict[str, set[int]](set)
        for place, (order, _, _) in enumerate(self.trainings):
            if order.purpose == "testing":
                if order.replicate in tested[name := self.candidate(order)]:
                    places[name], tested[name] = place, set()
                tested[name].add(order.replicate)
        return places


class Method(Protocol):
    def next(self, history: History, left: float, workers: int) -> Sequence[Order] | Judge:
        """Orders that cost at most `left` full trainings, for `workers` that train at once. None, once it is done.

        The answer depends on the arguments alone, so a comparison can stop and go on at any time.
        """

    def best(self, history: History) -> dict[str, Order]:
        """The setting and numbers to recommend for each candidate that has any score, the most promising first."""
