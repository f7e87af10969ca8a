"""The product's method in a replay, driven as the product drives it."""

import math
from collections.abc import Iterator

import numpy as np

from benchmarks.budget.worlds import DOUBLINGS, LENGTHS, Choice, Replay
from runner.methods.budget import Budgeted
from runner.methods.history import RATE, History, Judge, Order, Range, Setting, Training
from runner.methods.looks import take_look, verdict_at
from runner.statistics.outright import only_others_diverge, wins_every_seed
from runner.statistics.power import MOST_REPLICATES
from runner.statistics.samples import Sample
from runner.statistics.verdict import Verdict

TIMES = (np.arange(16) + 0.5) / 16
SHAPES = {
    "constant": np.ones(16),
    "linear": 1 - TIMES,
    "cosine": (1 + np.cos(np.pi * TIMES)) / 2,
    "wsd": np.minimum(1, (1 - TIMES) / 0.2),
}


class Ours:
    """A world of several candidates is compared, and a world of one is tuned against its start, which is "today"."""

    def __init__(
        self, replay: Replay, short: float = LENGTHS[0], margin: float | None = None, workers: int = 1
    ) -> None:
        self.replay, self.margin, self.workers = replay, margin, workers
        self.method, self._gains = Budgeted(MOST_REPLICATES), {}
        stride = 2 if replay.world.sizes[0] == DOUBLINGS + 1 else 1  # like the peers, it keeps to a grid's rates
        self.ranges = ranges = {RATE: Range(1, 2**DOUBLINGS, 2 ** (DOUBLINGS * replay.start[0]), stride=stride)}
        for axis, (size, place) in enumerate(zip(replay.world.sizes[1:], replay.start[1:], strict=True)):
            high = 100 if size is None else size - 1  # like the peers, it chooses among a grid's values by number
            ranges[f"x{axis}"] = Range(0, high, round(place * high), in_ratios=False, is_whole=size is not None)
        settings = []
        for name in replay.world.candidates:
            schedule, optimizer = name.split("+")
            choices = {"schedule": schedule, "optimizer": optimizer}
            settings.append(Setting(name, ranges, choices, short, tuple(SHAPES[schedule])))
        self.history = History(settings)
        if len(settings) == 1:
            self.history = History([*settings, Setting("today", {}, choices, shape=settings[0].shape)], "today")

    def verdicts(self, budget: float) -> Iterator[Verdict]:
        """Spend up to `budget` in all, and give what a user would read after each look."""
        history = self.history
        while asked := self.method.next(history, budget - self.replay.spent, self.workers):
            if isinstance(asked, Judge):
                history.looks.append(take_look(history, asked, self._samples(), self.margin))
                yield self.verdict
                continue
            for order in asked:
                val, test = self.replay.train(self.choice(order), order.share, order.replicate)
                self._gains[repr(order)] = -test if test < math.inf else math.nan
                history.trainings.append(
                    Training(order, "completed", val) if val < math.inf else Training(order, "diverged")
                )

    @property
    def verdict(self) -> Verdict | None:
        looks = self.history.standing_looks
        return verdict_at(looks, self._samples(), self.margin, self.history.baseline) if looks else None

    def spend(self, budget: float) -> Choice:
        """What the user is told to use: today's, unless the other is shown better or wins outright."""
        list(self.verdicts(budget))
        if not (self.verdict and self.verdict.baseline):
            return self.found
        return self.choice(self.method.best(self.history)[self.history.candidates[0 if self.beats_today else 1]])

    @property
    def beats_today(self) -> bool:
        if not (verdict := self.verdict):
            return False
        gains = [verdict.by_name[name].gains for name in self.history.candidates]
        is_open = bool(verdict.undecided)
        return bool(verdict.named("better")) or only_others_diverge(*gains) or (is_open and wins_every_seed(*gains))

    @property
    def found(self) -> Choice:
        """The leader, whether or not it is shown to be better."""
        best, verdict = self.method.best(self.history), self.verdict
        return self.choice(best[verdict.leader if verdict else next(iter(best))])

    def intervals_hold(self) -> bool | None:
        """Whether every interval holds its pair's true gap. None if there is none of two that never diverge."""
        best, verdict = self.method.best(self.history), self.verdict
        truths = {name: self.replay.world.expectation(self.choice(order)) for name, order in best.items()}
        pairs = [pair for pair in verdict.pairs if pair.has_interval] if verdict else []
        gaps = [(pair, truths[pair.behind] - truths[pair.ahead]) for pair in pairs]
        held = [pair.low <= gap <= pair.high for pair, gap in gaps if math.isfinite(gap)]
        return all(held) if held else None

    def choice(self, order: Order) -> Choice:
        if not order.numbers:
            return Choice(0, self.replay.start)
        rate, *others = (order.numbers[key] / span.high for key, span in self.ranges.items())
        return Choice(order.setting, [1 + math.log2(rate) / DOUBLINGS, *others])

    def _samples(self) -> list[Sample]:
        tests = {name: self.history.tests(name) for name in self.history.candidates}
        return [
            Sample(name, np.array([self._gains[repr(each.order)] for each in own]))
            for name, own in tests.items()
            if own
        ]
