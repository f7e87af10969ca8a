"""Tuning inside each replicate, on its validation rows alone."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from runner.analysis.candidate import Candidate, Tried
from runner.metrics import Metric
from runner.settings import InputError, TrialFailed
from runner.study.study import Study
from runner.training.run import Run
from runner.training.trainer import Trainer
from runner.training.trainers import trainer_of
from runner.training.trial import Trial

CLIMB_WIDTH = 3
MOST_STACKED, MOST_IN_FOLDERS = 1000, 100  # tuning trials at once, before the chosen are kept and the rest thrown away


@dataclass(eq=False)
class Ladder:
    """One setting of a candidate at each rate that it can take. Rung 0 is its own rate."""

    trials: dict[int, Trial]
    centre: int = 0
    losses: dict[int, dict[int, float]] = field(default_factory=dict)  # by replicate and rung; infinite if diverged

    def window(self, width: int) -> list[int]:
        """The rungs around the centre. At a floor the window stops, and reaches further up."""
        nearest = sorted(self.trials, key=lambda rung: (abs(rung - self.centre), rung))
        return sorted(nearest[:width])

    def best(self, replicates: Iterable[int]) -> int:
        """Of the rungs that all of `replicates` tried. Ties go to the centre; if all diverged, the way is down."""
        tried = [self.losses[replicate] for replicate in replicates]
        shared = set.intersection(*map(set, tried))
        totals = {rung: sum(each[rung] for each in tried) for rung in shared}
        best = min(totals, key=lambda rung: (totals[rung], abs(rung - self.centre), rung))
        return min(totals) if math.isinf(totals[best]) else best

    def beyond(self, replicates: Sequence[int]) -> int | None:
        """The next rung past the best, if that lies at an edge."""
        best = self.best(replicates)
        for rung in (best - 1, best + 1):
            if rung in self.trials and rung not in self.losses[replicates[0]]:
                return rung
        return None

    def centre_on_best(self, replicates: Sequence[int], width: int) -> None:
        """Forget the rungs outside the new window, so that every replicate has had the same choice."""
        self.centre = self.best(replicates)
        window = self.window(width)
        for replicate, losses in self.losses.items():
            self.losses[replicate] = {rung: loss for rung, loss in losses.items() if rung in window}


class _Standing(NamedTuple):
    """How a setting did over the replicates. The least is the best."""

    share_diverged: float
    shortfall: float  # its mean loss above that of each replicate's choice
    distance: int  # from the centre


@dataclass(eq=False)
class Arm:
    """A candidate under one condition, with all that has been trained of it."""

    name: str
    ladders: list[Ladder]
    metric: Metric
    runs: list[Run] = field(default_factory=list)  # the chosen trial of each replicate so far
    failures: list[Run] = field(default_factory=list)
    pilots: range = range(0)  # the replicates that chose its setting, where that is chosen only once

    @property
    def usual(self) -> Trial:
        """Its first setting, at its own rate."""
        return self.ladders[0].trials[0]

    @property
    def trainer(self) -> Trainer:
        return trainer_of(self.usual)

    def add(self, run: Run) -> None:
        if run.completed and self.metric.judged not in run.outcome.scores:
            raise InputError(f"{run.trial.name} gave no {self.metric.judged}, though other trials did")
        self.runs.append(run)

    def choice(self, replicate: int) -> "Point":
        bests = [Point(self, ladder, replicate, ladder.best([replicate])) for ladder in self.ladders]
        return min(bests, key=lambda point: point.loss)

    def candidate(self) -> Candidate:
        """Its best setting is the one that fell least short of each replicate's choice, among those that most tried."""
        replicates = self.pilots or range(len(self.runs))
        least = [self.choice(replicate).loss for replicate in replicates]
        stand_in = self._worst_loss()
        tried, standings = [], []
        for ladder in self.ladders:
            for rung in sorted(set().union(*ladder.losses.values())):
                losses = {r: ladder.losses[r][rung] for r in replicates if rung in ladder.losses[r]}
                if 2 * len(losses) < len(replicates):
                    continue
                shortfalls = [loss - least[r] for r, loss in losses.items() if loss < math.inf]
                diverged = len(losses) - len(shortfalls)
                mean = float(np.mean([loss if loss < math.inf else stand_in for loss in losses.values()]))
                tried.append(Tried(ladder.trials[rung], self.metric.sign * mean, len(losses), diverged))
                shortfall = float(np.mean(shortfalls)) if shortfalls else rung  # if all diverged, lower is better
                standings.append(_Standing(diverged / len(losses), shortfall, abs(rung - ladder.centre)))
        best = tried[standings.index(min(standings))]
        return Candidate(self.name, best, tried, list(self.runs), self.metric)

    def _worst_loss(self) -> float:
        """What stands in for a divergence: the worst that was seen, or the trivial model's."""
        seen = []
        for ladder in self.ladders:
            for losses in ladder.losses.values():
                seen += [loss for loss in losses.values() if loss < math.inf]
        if self.runs and self.metric.test in self.runs[0].outcome.baseline:
            seen.append(self.metric.sign * self.runs[0].outcome.baseline[self.metric.test])
        return max(seen, default=math.nan)


class Point(NamedTuple):
    """One training that tuning may ask for."""

    arm: Arm
    ladder: Ladder
    replicate: int
    rung: int

    @property
    def is_tried(self) -> bool:
        return self.rung in self.ladder.losses.get(self.replicate, {})

    @property
    def loss(self) -> float:
        return self.ladder.losses[self.replicate][self.rung]

    def trial(self) -> Trial:
        return self.ladder.trials[self.rung].replicated(self.replicate, phase="final")


class Tuner:
    """Every ladder gets `rates` rungs in each replicate. With `climbs` it gets three, and more while they improve."""

    def __init__(self, study: Study, rates: int, *, climbs: bool) -> None:
        self.study = study
        self.rates = rates
        self.climbs = climbs
        self.width = CLIMB_WIDTH if climbs else rates
        self._undecided: dict[Point, Trial] = {}  # those that may still be chosen

    def place(self, arms: Sequence[Arm], replicates: range) -> None:
        """Centre each window on the best rate in the first replicates, however far that lies from its own."""
        self._try([point for replicate in replicates for arm in arms for point in self._windows(arm, replicate)])
        while further := [point for arm in arms for point in _past_edges(arm, arm.ladders, replicates)]:
            self._try(sorted(further, key=lambda point: point.replicate))
        for arm in arms:
            for ladder in arm.ladders:
                ladder.centre_on_best(replicates, self.width)
            if self.study.plan.validation_only:
                arm.metric = replace(arm.metric, tested=False)
                arm.pilots = replicates

    def advance(self, arms: Sequence[Arm], count: int) -> None:
        """Tune and train each of `arms` until it has `count` replicates."""
        while behind := [arm for arm in arms if len(arm.runs) < count]:
            first = min(len(arm.runs) for arm in behind)
            last = min(first + self._replicates_at_once(behind, first), count)
            wanted = [(arm, r) for r in range(first, last) for arm in behind if len(arm.runs) <= r]
            if self.study.plan.validation_only:
                self._retrain(wanted)
            else:
                self._tune(wanted)
                self._keep([arm.choice(replicate) for arm, replicate in wanted])

    def _replicates_at_once(self, arms: Sequence[Arm], first: int) -> int:
        trainer = arms[0].trainer
        if first == 1 and trainer.runs_users_code:
            return 1  # to see soon whether the seed matters
        most = MOST_STACKED if trainer.stacks else MOST_IN_FOLDERS
        return max(most // (self.width * sum(len(arm.ladders) for arm in arms)), 1)

    def _tune(self, wanted: Sequence[tuple[Arm, int]]) -> None:
        """Score the window of each arm in each replicate, and climb from there."""
        self._try([point for arm, replicate in wanted for point in self._windows(arm, replicate)])
        while self.climbs and (further := self._climb(wanted)):
            self._try(further)

    def _keep(self, choices: Sequence[Point]) -> None:
        """Give each choice its test scores and its folder, and throw away its rivals."""
        for choice in choices:
            _require_trained(choice)
        for choice, run in zip(choices, self.study.require([choice.trial() for choice in choices]), strict=True):
            choice.arm.add(run)
        decided = [point for point in self._undecided if point.replicate < len(point.arm.runs)]
        self.study.discard([self._undecided.pop(point) for point in decided])

    def _retrain(self, wanted: Sequence[tuple[Arm, int]]) -> None:
        """With no test score, the run that chose a rate would flatter it. So each is judged on further seeds."""
        for arm, _ in wanted:
            _require_trained(arm.choice(0))
        self.study.discard([self._undecided.pop(point) for point in list(self._undecided)])
        best = {arm: arm.candidate().best.trial for arm, _ in wanted}
        trials = [best[arm].replicated(len(arm.pilots) + number, phase="final") for arm, number in wanted]
        for (arm, _), run in zip(wanted, self.study.require(trials), strict=True):
            arm.add(run)

    def _windows(self, arm: Arm, replicate: int) -> list[Point]:
        return [Point(arm, ladder, replicate, rung) for ladder in arm.ladders for rung in ladder.window(self.width)]

    def _climb(self, wanted: Sequence[tuple[Arm, int]]) -> list[Point]:
        points = []
        for arm, replicate in wanted:
            ladders = [ladder for ladder in arm.ladders if len(ladder.losses[replicate]) < self.rates]
            points += _past_edges(arm, ladders, [replicate])
        return points

    def _try(self, points: Sequence[Point]) -> None:
        points = [point for point in points if not point.is_tried]
        if not points:
            return
        for point in points:
            self._undecided[point] = for_tuning(point.trial(), point.arm.metric)
        found = self.study.scores([self._undecided[point] for point in points])
        for point, scores in zip(points, found, strict=True):
            loss = math.inf
            if not isinstance(scores, Mapping):
                point.arm.failures.append(scores)
            elif scores:
                loss = point.arm.metric.sign * scores[point.arm.metric.val]
            point.ladder.losses.setdefault(point.replicate, {})[point.rung] = loss


def for_tuning(trial: Trial, ranking: Metric) -> Trial:
    """A costly score that does not rank is left to the trials that are chosen."""
    is_costly = any(metric.when == "end" for metric in trial.offered) and ranking.when != "end"
    return trial.but(tuning=True) if is_costly else trial


def _require_trained(choice: Point) -> None:
    failed = [run for run in choice.arm.failures if run.trial.tags["replicate"] == str(choice.replicate)]
    if failed and math.isinf(choice.loss):
        raise TrialFailed(f"{failed[0].outcome.error}{failed[0].trial.name} failed, so there is no answer")


def _past_edges(arm: Arm, ladders: Sequence[Ladder], replicates: Sequence[int]) -> list[Point]:
    """For each ladder whose best rung in these replicates lies at an edge, the next one in each of them."""
    points = []
    for ladder in ladders:
        rung = ladder.beyond(replicates)
        if rung is not None:
            points += [Point(arm, ladder, replicate, rung) for replicate in replicates]
    return points
