"""Tuning inside each replicate, on its validation rows alone."""

import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from runner.analysis.candidate import Candidate, Tried
from runner.metrics import Metric
from runner.settings import InputError, TrialFailed
from runner.study.study import Study
from runner.training.run import Run
from runner.training.trainers import trainer_of
from runner.training.trial import Trial

CLIMB_WIDTH = 3
BATCH_TRIALS, BATCH_CALLS = 1000, 100  # the most scratch folders at once, of our models and of a user's function


@dataclass(eq=False)
class Ladder:
    """One setting of a candidate at each rate that it can take. Rung 0 is its own rate."""

    trials: dict[int, Trial]
    centre: int = 0
    losses: dict[int, dict[int, float]] = field(default_factory=dict)  # by replicate and rung; infinite if diverged

    def window(self, width: int) -> list[int]:
        """The rungs around the centre. At a floor the window stops, and reaches further up."""
        return sorted(sorted(self.trials, key=lambda rung: (abs(rung - self.centre), rung))[:width])

    def best(self, replicates: Iterable[int]) -> int:
        """Of the rungs that all of `replicates` tried. Ties go to the centre; if all diverged, the way is down."""
        tried = [self.losses[replicate] for replicate in replicates]
        totals = {rung: sum(each[rung] for each in tried) for rung in set.intersection(*map(set, tried))}
        best = min(totals, key=lambda rung: (totals[rung], abs(rung - self.centre), rung))
        return min(totals) if math.isinf(totals[best]) else best

    def beyond(self, replicates: Sequence[int]) -> list[int]:
        """The next rung past the best, if that lies at an edge."""
        best, tried = self.best(replicates), self.losses[replicates[0]]
        return [rung for rung in (best - 1, best + 1) if rung in self.trials and rung not in tried][:1]


@dataclass(eq=False)
class Entrant:
    """A candidate under one condition."""

    name: str
    ladders: list[Ladder]
    metric: Metric
    runs: list[Run] = field(default_factory=list)  # the chosen trial of each replicate so far
    failures: list[Run] = field(default_factory=list)

    def choice(self, replicate: int) -> tuple[Ladder, int]:
        bests = [(ladder, ladder.best([replicate])) for ladder in self.ladders]
        return min(bests, key=lambda best: best[0].losses[replicate][best[1]])

    def candidate(self) -> Candidate:
        """Its best setting is the one that fell least short of each replicate's choice, among those that most tried."""
        count, sign = len(self.runs), self.metric.sign
        least = [min(min(ladder.losses[r].values()) for ladder in self.ladders) for r in range(count)]
        finite = [x for each in self.ladders for own in each.losses.values() for x in own.values() if x < math.inf]
        trivial = [sign * x for run in self.runs[:1] if (x := run.outcome.baseline.get(self.metric.test)) is not None]
        stand_in, tried, ranks = max([*finite, *trivial], default=math.nan), [], []
        for ladder in self.ladders:
            for rung in sorted(set().union(*ladder.losses.values())):
                found = {r: own[rung] for r, own in ladder.losses.items() if rung in own and r < count}
                if 2 * len(found) >= count:
                    short = [loss - least[r] for r, loss in found.items() if loss < math.inf]
                    mean = float(np.mean([loss if loss < math.inf else stand_in for loss in found.values()]))
                    tried.append(Tried(ladder.trials[rung], sign * mean, len(found), len(found) - len(short)))
                    ranks.append((1 - len(short) / len(found), np.mean(short or [rung]), abs(rung - ladder.centre)))
        return Candidate(self.name, tried[ranks.index(min(ranks))], tried, list(self.runs), self.metric)


Point = tuple[Entrant, Ladder, int, int]  # with a replicate and a rung


class Tuner:
    """Every ladder gets `rates` rungs in each replicate. With `climbs` it gets three, and more while they improve."""

    def __init__(self, study: Study, rates: int, *, climbs: bool) -> None:
        self.study, self.rates, self.climbs = study, rates, climbs
        self.width = CLIMB_WIDTH if climbs else rates
        self._trials: dict[Point, Trial] = {}  # those whose folders may still be wanted

    def place(self, entrants: Sequence[Entrant], replicates: range) -> None:
        """Centre each window on the best rate in the first replicates, however far that lies from its own."""
        ladders = [(entrant, ladder) for entrant in entrants for ladder in entrant.ladders]
        wanted = [(*each, r, rung) for r in replicates for each in ladders for rung in each[1].window(self.width)]
        self._try(wanted)
        _require_effect([ladder.losses[0].values() for _, ladder in ladders], entrants[0], _SAME_AT_EVERY_RATE)
        while wanted := [
            (*each, r, rung) for r in replicates for each in ladders for rung in each[1].beyond(replicates)
        ]:
            self._try(wanted)
        for _, ladder in ladders:
            ladder.centre = ladder.best(replicates)
            window = ladder.window(self.width)
            ladder.losses = {r: {k: x for k, x in own.items() if k in window} for r, own in ladder.losses.items()}

    def advance(self, entrants: Sequence[Entrant], count: int) -> None:
        """Tune and train each of `entrants` until it has `count` replicates."""
        while behind := [entrant for entrant in entrants if len(entrant.runs) < count]:
            first, each = min(len(entrant.runs) for entrant in behind), self.width * sum(len(e.ladders) for e in behind)
            most = BATCH_TRIALS if trainer_of(behind[0].ladders[0].trials[0]).stacks else BATCH_CALLS
            size = 1 if first == 1 and most == BATCH_CALLS else max(most // each, 1)  # to see soon that seeds matter
            replicates = range(first, min(first + size, count))
            self._advance([(entrant, r) for r in replicates for entrant in behind if len(entrant.runs) <= r])

    def _advance(self, jobs: Sequence[tuple[Entrant, int]]) -> None:
        places = [(entrant, ladder, r) for entrant, r in jobs for ladder in entrant.ladders]
        self._try([(*place, rung) for place in places for rung in place[1].window(self.width)])
        while self.climbs and (wanted := list(self._steps(places))):
            self._try(wanted)
        if seconds := [ladder for _, ladder, r in places if r == 1]:
            pairs = [(each.losses[0][each.centre], each.losses[1][each.centre]) for each in seconds]
            _require_effect(pairs, jobs[0][0], _SAME_AT_EVERY_SEED)

        choices = [(entrant, r, *entrant.choice(r)) for entrant, r in jobs]
        chosen = [ladder.trials[rung].replicated(r, phase="final") for _, r, ladder, rung in choices]
        for entrant, r, ladder, rung in choices:
            failed = [run for run in entrant.failures if run.trial.tags["replicate"] == str(r)]
            if failed and math.isinf(ladder.losses[r][rung]):
                raise TrialFailed(f"{failed[0].outcome.error}{failed[0].trial.name} failed, so there is no answer")
        for (entrant, _), run in zip(jobs, self.study.require(chosen), strict=True):
            entrant.runs.append(run)
        done = [point for point in self._trials if point[2] < len(point[0].runs)]
        self.study.discard([self._trials.pop(point) for point in done])

    def _steps(self, places: Iterable[tuple[Entrant, Ladder, int]]) -> Iterable[Point]:
        for entrant, ladder, replicate in places:
            if len(ladder.losses[replicate]) < self.rates:
                yield from ((entrant, ladder, replicate, rung) for rung in ladder.beyond([replicate]))

    def _try(self, points: Sequence[Point]) -> None:
        points = [point for point in points if point[3] not in point[1].losses.get(point[2], ())]
        for point in points:
            entrant, ladder, replicate, rung = point
            trial = ladder.trials[rung].replicated(replicate, phase="final")
            # A costly score that does not rank is left to the chosen trial, which is then trained once more.
            is_costly = any(metric.when == "end" for metric in trial.offered) and entrant.metric.when != "end"
            self._trials[point] = trial.but(tuning=True) if is_costly else trial
        found = self.study.scores([self._trials[point] for point in points]) if points else []
        for (entrant, ladder, replicate, rung), scores in zip(points, found, strict=True):
            if not isinstance(scores, Mapping):
                entrant.failures.append(scores)
            loss = entrant.metric.sign * scores[entrant.metric.val] if isinstance(scores, Mapping) and scores else None
            ladder.losses.setdefault(replicate, {})[rung] = math.inf if loss is None else loss


_SAME_AT_EVERY_RATE = (
    "does not change with the rate. Give your optimizer trial.schedule's rates; "
    "if it has them, start the search at an optimizer.lr at which the model learns"
)
_SAME_AT_EVERY_SEED = (
    "does not change with the seed, so replicates would show nothing. "
    "Seed the weights and the batch order with trial.seed, and use the split in trial.data"
)


def _require_effect(groups: Iterable[Iterable[float]], entrant: Entrant, mistake: str) -> None:
    """Refuse a function whose score is the same throughout each of `groups`."""
    finite = [[loss for loss in group if loss < math.inf] for group in groups]
    gaps = [a != b for group in finite for a, b in itertools.pairwise(group)]
    if trainer_of(entrant.ladders[0].trials[0]).runs_users_code and gaps and not any(gaps):
        raise InputError(f"your function's {entrant.metric.val} {mistake}")
