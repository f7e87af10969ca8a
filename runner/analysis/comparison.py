"""The findings of a comparison under one condition, as data, as a table and in sentences."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from runner.analysis.candidate import RATE, Candidate
from runner.analysis.earlier_standings import Standings, tuned_header
from runner.analysis.report import Section
from runner.analysis.sentences import say
from runner.analysis.tables import Table
from runner.findings.curves import FEWEST_POINTS, mean_curve
from runner.metrics import Metric
from runner.statistics.verdict import Verdict
from runner.training.run import Run


class Design(NamedTuple):
    """How the replicates were made, which decides what their intervals allow for."""

    score: str
    was_tuned_once: bool  # as in format 1, and not within each replicate
    has_test_score: bool
    has_own_data: bool  # the user's code brings the data, and splits it
    has_row_scores: bool
    has_groups: bool
    has_one_test_set: bool
    is_in_time_order: bool


class Race(NamedTuple):
    target: float | None  # the best validation score that every candidate's mean curve reaches
    steps: dict[str, int]  # that each takes to reach it
    is_telling: bool = False  # whether the curves have enough points, and the candidates differ


@dataclass
class Comparison:
    condition: dict[str, str]
    unranked: Sequence[Candidate]
    verdict: Verdict
    showcase: Run | None = None  # the leader, trained at its best settings on the plain split

    @property
    def name(self) -> str:
        return self.leader.best.trial.tags.get("condition", "")

    @property
    def metric(self) -> Metric:
        return self.unranked[0].metric

    @cached_property
    def standings(self) -> Standings:
        return Standings(self.verdict, self.metric.judged, self.metric.maximize)

    @cached_property
    def by_name(self) -> dict[str, Candidate]:
        return {candidate.name: candidate for candidate in self.unranked}

    @cached_property
    def candidates(self) -> list[Candidate]:
        """Best first."""
        return [self.by_name[sample.name] for sample in self.verdict.samples]

    @property
    def leader(self) -> Candidate:
        return self.candidates[0]

    @property
    def second_score(self) -> str | None:
        """The most telling test score that all the candidates have, beside the one that ranks."""
        scores = [candidate.completed[0].outcome.scores for candidate in self.candidates if candidate.completed]
        if not scores:
            return None
        for name in [*(metric.test for metric in self.leader.best.trial.offered), *scores[0]]:
            if name.startswith("test/") and name != self.metric.judged and all(name in each for each in scores):
                return name
        return None

    @cached_property
    def design(self) -> Design:
        runs = self.leader.completed or self.leader.runs
        trial, rows = runs[0].trial, runs[0].rows
        each_runs = [run.rows_of(self.metric.judged) for run in runs]
        test_sets = [own["units"].tobytes() for own in each_runs if own]
        return Design(
            score=self.metric.judged,
            was_tuned_once="replicate" not in trial.tags,
            has_test_score=self.metric.tested,
            has_own_data=trial.config["data"]["_target_"].endswith(".NoData"),
            has_row_scores=any(each is not None for each in self.leader.sample.rows),
            has_groups=bool(rows) and not np.array_equal(rows["rows"], rows["units"]),
            has_one_test_set=len(test_sets) > 1 and len(set(test_sets)) == 1,
            is_in_time_order=self.leader.is_in_time_order,
        )

    @property
    def look_counts(self) -> list[int]:
        return [max(look.counts.values()) for look in self.verdict.looks]

    @property
    def blurred(self) -> list[str]:
        """The undecided candidates whose gap is less than that between the two estimates of their score."""
        gaps = {sample.name: sample.estimator_gap for sample in self.verdict.samples}
        return [
            pair.other(self.verdict.reference)
            for pair in self.verdict.undecided
            if max(gaps[pair.ahead], gaps[pair.behind]) > abs(pair.difference)
        ]

    @cached_property
    def race(self) -> Race:
        metric = self.leader.best.trial.running_metric
        curves = {each.name: mean_curve(each.completed, metric.val) for each in self.candidates if each.completed}
        if not curves or any(len(steps) < 2 for steps, _ in curves.values()):
            return Race(None, {})
        target_loss = max(float((metric.sign * values).min()) for _, values in curves.values())
        taken = {}
        for name, (steps, values) in curves.items():
            first_reached = (metric.sign * values <= target_loss).argmax()
            taken[name] = int(steps[first_reached]) + 1
        is_fine = all(len(steps) >= FEWEST_POINTS for steps, _ in curves.values())
        return Race(metric.sign * target_loss, taken, is_fine and len(set(taken.values())) > 1)

    def table(self) -> Table:
        tuned: dict[str, list[object]] = {"tuned lr": [candidate.best.rate for candidate in self.candidates]}
        for key in self.leader.best.others:
            tuned[f"tuned {key}"] = [candidate.best.others[key] for candidate in self.candidates]
        second = self.second_score
        others = {second: [candidate.mean(second) for candidate in self.candidates]} if second else {}
        return self.standings.table(tuned, others, self.metric.judged, tuned_header)

    @cached_property
    def section(self) -> Section:
        """The verdict, but for what holds of every condition alike."""
        best = self.leader.best
        return Section(
            "Verdict",
            advice=say("verdict.advice", self.standings, best.trial.settings[RATE], best.others),
            sentences=say("comparison.evidence", self),
            table=self.table(),
            caveats=say("comparison.caveats", self),
            name="candidates",
        )

    def sentences(self) -> list[str]:
        return [*self.section.said, *say("comparison.coverage", self.design)]

    def as_data(self) -> dict[str, Any]:
        """As docs/formats.md describes verdict.json."""
        stand_in = self._worst_score()
        return {
            "metric": self.metric.judged,
            "margin": self.verdict.margin,
            "leader": self.leader.name,
            "target": self.race.target,
            "condition": self.condition,
            "baseline": self.verdict.baseline,
            "most_cost": self.verdict.cost,
            "candidates": [self._data_of(candidate, stand_in) for candidate in self.candidates],
            "pairs": self.standings.pair_rows(),
            "sentences": self.sentences(),
        }

    def _worst_score(self) -> float:
        """That any completed run or the trivial model got."""
        outcomes = [run.outcome for candidate in self.candidates for run in candidate.completed]
        all_scores = [scores for outcome in outcomes for scores in (outcome.scores, outcome.baseline)]
        known = [scores[self.metric.judged] for scores in all_scores if self.metric.judged in scores]
        return max(known, key=lambda score: self.metric.sign * score, default=np.nan)

    def _data_of(self, candidate: Candidate, stand_in: float) -> dict[str, Any]:
        scores = np.nan_to_num(-self.metric.sign * candidate.sample.gains, nan=stand_in)
        return {
            "name": candidate.name,
            "lr": candidate.best.rate,
            "settings": candidate.best.others,
            "lr_at_edge": candidate.is_at_edge,
            "tuning": [(each.rate, each.score) for each in candidate.ladder],
            "diverged_rates": [each.rate for each in candidate.ladder if each.diverged],
            "seeds": [run.trial.seed for run in candidate.runs],
            "scores": scores.tolist(),
            "mean": float(scores.mean()),
            "diverged": candidate.diverged,
            "steps_to_target": self.race.steps.get(candidate.name),
        }
