"""The standings of a comparison without a budget, where it stopped for want of a trial."""

import collections
import itertools
import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from runner.analysis.candidate import Tried
from runner.analysis.comparison import Comparison
from runner.analysis.scoreboard import Entry, Scoreboard
from runner.analysis.so_far_result import SoFarResult
from runner.study.study import Study
from runner.tasks.looks import SequentialComparison
from runner.tasks.tuning import Arm, Point, for_tuning


def so_far(study: Study, sequentials: Sequence[SequentialComparison]) -> SoFarResult:
    trainings = len(study.ledger)
    boards = []
    for each in sequentials:
        for arm in each.arms:
            trainings += _take_in_unrecorded(study, arm)
        boards.append(_scoreboard(each))
    runs = [run for each in sequentials for arm in each.arms for run in arm.runs]
    return SoFarResult(study, boards, runs, trainings)


def _take_in_unrecorded(study: Study, arm: Arm) -> int:
    """Add the trials that have ended in the batch under way. Returns how many the ledger lacks."""
    count = 0
    if arm.pilots:  # its setting is chosen, and further seeds only test it
        best = arm.candidate().best.trial
        for replicate in itertools.count(len(arm.pilots) + len(arm.runs)):
            run = study.stored_run(best.replicated(replicate, phase="final"))
            if run.outcome.state not in ("completed", "diverged"):
                return len(arm.runs)
            arm.runs.append(run)
    for replicate in itertools.count(len(arm.runs)):
        points = [Point(arm, ladder, replicate, rung) for ladder in arm.ladders for rung in ladder.trials]
        for point in points:
            trial = for_tuning(point.trial(), arm.metric)
            outcome = study.stored_outcome(trial)
            if outcome.state in ("completed", "diverged"):
                loss = arm.metric.sign * outcome.scores[arm.metric.val] if outcome.scores else math.inf
                point.ladder.losses.setdefault(replicate, {})[point.rung] = loss
                count += trial.key not in study.ledger
        if not any(point.is_tried for point in points):
            break
    return count


def _scoreboard(sequential: SequentialComparison) -> Scoreboard:
    """The order goes by what all the candidates have: replicates with test scores, or else with tuning scores."""
    arms, metric = sequential.arms, sequential.arms[0].metric
    choices = {arm.name: _choices(arm) for arm in arms}
    tuned = min((len(choices[arm.name]) for arm in sequential.active if choices[arm.name]), default=0)
    tested = min((len(arm.runs) for arm in sequential.active if arm.runs), default=0)
    entries = {arm.name: _entry(arm, choices[arm.name][:tuned]) for arm in arms}

    def standing(arm: Arm) -> tuple[bool, bool, float]:
        entry = entries[arm.name]
        score = entry.best.score if entry.best else math.nan
        if tested:
            score = entry._replace(runs=arm.runs[:tested]).mean(metric.judged)
        return arm.name in sequential.stopped, math.isnan(score), metric.sign * score

    ranked = [entries[arm.name] for arm in sorted(arms, key=standing)]
    return Scoreboard(sequential.condition, metric, ranked, _last_look(sequential))


def _choices(arm: Arm) -> list[Point]:
    """The best trial so far in each replicate that has one."""
    choices = []
    for replicate in itertools.count():
        points = [
            Point(arm, ladder, replicate, rung) for ladder in arm.ladders for rung in ladder.losses.get(replicate, ())
        ]
        if not points:
            break
        choices.append(min(points, key=lambda point: point.loss))
    return choices


def _entry(arm: Arm, choices: Sequence[Point]) -> Entry:
    if not choices:
        return Entry(arm.name)
    (ladder, rung), _ = collections.Counter((point.ladder, point.rung) for point in choices).most_common(1)[0]
    losses = [point.loss for point in choices if point.loss < math.inf]
    score = arm.metric.sign * float(np.mean(losses)) if losses else math.nan
    return Entry(
        arm.name, "tuning", Tried(ladder.trials[rung], score, len(choices), len(choices) - len(losses)), arm.runs
    )


def _last_look(sequential: SequentialComparison) -> Comparison | None:
    """Replicates since then give no verdict, or a user who watched would see more false ones."""
    if not sequential.looks:
        return None
    counts = sequential.looks[-1].counts
    arms = [replace(arm, runs=arm.runs[: counts.get(arm.name, 0)]) for arm in sequential.arms]
    return replace(sequential, arms=arms).comparison()
