"""The findings of a comparison under one condition, as data, as a table and in sentences."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from runner.analysis.pairs import Sample
from runner.analysis.ranking import mean_curve
from runner.analysis.stats import Scored
from runner.analysis.tables import DataFrame
from runner.analysis.verdict import Verdict
from runner.metrics import Metric
from runner.overrides import describe
from runner.settings import Array
from runner.training.run import Run
from runner.training.trial import Trial

RATE = "optimizer.lr"


class Tried(NamedTuple):
    """One setting of a candidate, in tuning."""

    trial: Trial
    score: float  # the mean on validation rows, with a stand-in wherever it diverged
    replicates: int
    diverged: int

    @property
    def rate(self) -> float:
        return float(self.trial.settings[RATE])

    @property
    def others(self) -> dict[str, str]:
        """The settings that were tuned beside the rate."""
        keys = self.trial.tags.get("tuned", "").split()
        return {key: self.trial.settings[key] for key in keys}


@dataclass(frozen=True)
class Candidate:
    name: str
    best: Tried
    tried: list[Tried]
    runs: list[Run]  # the chosen one of each replicate
    metric: Metric
    stand_ins: dict[int, float] = field(default_factory=dict)  # format 1 judged a diverged seed by its untrained model

    @property
    def completed(self) -> list[Run]:
        return [run for run in self.runs if run.completed]

    @property
    def diverged(self) -> int:
        return len(self.runs) - len(self.completed)

    @property
    def ladder(self) -> list[Tried]:
        """Every rate that was tried with the best of the other settings."""
        return [each for each in self.tried if each.others == self.best.others]

    @property
    def is_at_edge(self) -> bool:
        """Whether a better rate may lie beyond those tried."""
        return self.best.rate in (self.ladder[0].rate, self.ladder[-1].rate)

    @property
    def settings(self) -> str:
        return describe({RATE: self.best.trial.settings[RATE]} | self.best.others)

    def scores(self, name: str) -> Array:
        return np.array([run.outcome.scores.get(name, np.nan) for run in self.runs])

    @functools.cached_property
    def sample(self) -> Sample:
        metric, scores = self.metric, self.scores(self.metric.test)
        scores[list(self.stand_ins)] = list(self.stand_ins.values())
        rows = [
            Scored(-metric.sign * run.rows[metric.test], run.rows["units"]) if metric.test in run.rows else None
            for run in self.runs
        ]
        apart = np.abs(self.scores(f"test/{metric.other_side}") - scores)
        slack = 0.0 if np.isnan(apart).all() else float(np.nanmean(apart))
        marks = [run.outcome.scores for run in self.runs]
        return Sample(self.name, -metric.sign * scores, rows, marks * (len(marks[0]) > 2), slack)


@dataclass
class Comparison:
    condition: dict[str, str]
    entrants: Sequence[Candidate]
    verdict: Verdict
    showcase: Run | None = None  # the leader, trained at its best settings on the plain split

    @property
    def metric(self) -> Metric:
        return self.verdict.metric

    @functools.cached_property
    def candidates(self) -> list[Candidate]:
        """Best first."""
        by_name = {candidate.name: candidate for candidate in self.entrants}
        return [by_name[sample.name] for sample in self.verdict.samples]

    @property
    def leader(self) -> Candidate:
        return self.candidates[0]

    @property
    def second_score(self) -> str | None:
        scores = [run.outcome.scores for candidate in self.candidates for run in candidate.completed[:1]]
        names = [*(metric.test for metric in self.leader.best.trial.offered), *(scores[0] if scores else ())]
        shared = [name for name in names if name.startswith("test/") and all(name in each for each in scores)]
        return next((name for name in shared if name != self.metric.test), None)

    @property
    def coverage(self) -> str:
        """What the intervals hold for."""
        run = (self.leader.completed or self.leader.runs)[0]
        if "replicate" not in run.trial.tags:
            return "The intervals cover seed noise, at these tuned rates and on this data split, and no more."
        is_own = run.trial.config["data"]["_target_"].endswith(".NoData")
        if self.metric.test not in run.rows:
            return (
                f"The intervals cover the luck of {'seeds' if is_own else 'seeds, splits'} and tuning, but not that of "
                f"the rows, so they may not hold on new data: for that, return {self.metric.test} for each test row."
            )
        if is_own:
            return (
                "The intervals cover the luck of your test rows, taken as independent and the same in every trial, "
                "and of seeds and tuning; not that of your split, or of your training rows."
            )
        unit = "rows" if np.array_equal(run.rows["rows"], run.rows["units"]) else "groups"
        return f"The intervals cover the luck of the {unit}, the seeds and the tuning, and so speak of new data."

    @functools.cached_property
    def race(self) -> tuple[float | None, dict[str, int]]:
        """The best validation score that every mean curve reaches, and the steps that each takes to reach it."""
        metric = self.leader.best.trial.running_metric
        curves = {c.name: mean_curve(c.completed, metric.val) for c in self.candidates if c.completed}
        if not curves or any(len(at) < 2 for at, _ in curves.values()):
            return None, {}
        target = max(float((metric.sign * values).min()) for _, values in curves.values())
        steps = {name: int(at[(metric.sign * values <= target).argmax()]) + 1 for name, (at, values) in curves.items()}
        return metric.sign * target, steps

    def table(self) -> DataFrame:
        table, candidates = self.verdict.table(), self.candidates
        if second := self.second_score:
            table.insert(3, second, [_mean(candidate.scores(second)) for candidate in candidates])
        for key in reversed(self.leader.best.others):
            table.insert(1, f"tuned {key}", [candidate.best.others[key] for candidate in candidates])
        table.insert(1, "tuned lr", [candidate.best.rate for candidate in candidates])
        return table

    def sentences(self) -> list[str]:
        leader, verdict, metric = self.leader, self.verdict, self.metric
        score = f"a mean {metric.test} of {_mean(leader.scores(metric.test)):.4g} ({metric.direction})"
        said = [f"{leader.name} leads, with {score} over {len(leader.runs)} replicates.", *verdict.findings()]
        said += [verdict.advice(leader.settings), *verdict.forecasts()]
        doubtful = [
            p for p in verdict.undecided if max(self._slack(p.ahead), self._slack(p.behind)) > abs(p.difference)
        ]
        for sentence, names in {
            "The two estimates of the score disagree by more than the gap to {}: raise model.ais_temperatures.": [
                pair.other(verdict.reference) for pair in doubtful
            ],
            "No rate trained {}: lower optimizer.lr.": [c.name for c in self.candidates if not c.completed],
            "The best rate lies at the edge of the search for {}: move optimizer.lr that way, or raise task.rates.": [
                c.name for c in self.candidates if c.is_at_edge and c.completed
            ],
            "A replicate that diverged counts against its candidate, as for {}.": [
                c.name for c in self.candidates if c.diverged and c.completed
            ],
        }.items():
            said += [sentence.format(", ".join(names))] * bool(names)
        return [*said, self.coverage]

    def as_data(self) -> dict[str, Any]:
        (target, steps), verdict = self.race, self.verdict
        about = {"metric": self.metric.test, "margin": verdict.margin, "leader": self.leader.name, "target": target}
        return about | {
            "condition": self.condition,
            "baseline": verdict.baseline,
            "most_cost": verdict.cost,
            "candidates": [self._data_of(each) | {"steps_to_target": steps.get(each.name)} for each in self.candidates],
            "pairs": [pair.as_data() for pair in verdict.pairs],
            "sentences": self.sentences(),
        }

    def _data_of(self, candidate: Candidate) -> dict[str, Any]:
        """In `scores`, the worst that any completed run or the trivial model got stands in for a divergence."""
        runs, sign = [run for each in self.candidates for run in each.completed], self.metric.sign
        known = [each.get(self.metric.test) for run in runs for each in (run.outcome.scores, run.outcome.baseline)]
        worst = max((score for score in known if score is not None), key=lambda score: sign * score, default=np.nan)
        scores = np.nan_to_num(-sign * candidate.sample.gains, nan=worst)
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
        }

    def _slack(self, name: str) -> float:
        return next(sample.slack for sample in self.verdict.samples if sample.name == name)


def _mean(scores: Array) -> float:
    return float(np.nanmean(scores)) if not np.isnan(scores).all() else np.nan
