"""The findings of a comparison, as data, as a table and in sentences."""

import functools
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from runner.analysis.ranking import mean_curve
from runner.analysis.stats import Pair, judge, mean_interval
from runner.analysis.tables import DataFrame, frame
from runner.metrics import Metric
from runner.settings import Array
from runner.training.run import Run

DEFAULT_MARGIN = 0.01  # of the best score


@dataclass(frozen=True)
class Candidate:
    name: str
    rate: float
    is_at_edge: bool  # of the rates tried, so that a better one may lie beyond
    tuning: dict[float, float]  # the validation score at each of those rates
    trials: list[Run]  # the final runs, in order of seed
    scores: Array  # their test scores

    @property
    def completed(self) -> list[Run]:
        return [run for run in self.trials if run.completed]

    @property
    def diverged(self) -> int:
        return len(self.trials) - len(self.completed)


class Comparison:
    def __init__(self, candidates: Sequence[Candidate], metric: Metric, margin: float | None) -> None:
        self.candidates = sorted(candidates, key=lambda candidate: metric.sign * candidate.scores.mean())
        self.metric, self.leader = metric, self.candidates[0]
        self.margin = DEFAULT_MARGIN * abs(float(self.leader.scores.mean())) if margin is None else margin
        gains = {candidate.name: -metric.sign * candidate.scores for candidate in self.candidates}
        self.pairs = judge(gains, self.margin, self._identical)

    def _identical(self, *names: str) -> bool:
        first, second = (candidate for candidate in self.candidates if candidate.name in names)
        curves = [[e.folder.points.curve("train/loss")[1] for e in c.trials] for c in (first, second)]
        return all(np.array_equal(a, b, equal_nan=True) for a, b in zip(*curves, strict=True))

    @property
    def leader_pairs(self) -> list[Pair]:
        return [pair for pair in self.pairs if pair.ahead == self.leader.name]

    @functools.cached_property
    def race(self) -> tuple[float | None, dict[str, int]]:
        """The best validation score that every mean curve reaches, and the steps that each takes to reach it."""
        metric = self.leader.trials[0].trial.running_metric
        curves = {c.name: mean_curve(c.completed, metric.val) for c in self.candidates if c.completed}
        if not curves:
            return None, {}
        target = max(float((metric.sign * values).min()) for _, values in curves.values())
        steps = {name: int(at[(metric.sign * values <= target).argmax()]) + 1 for name, (at, values) in curves.items()}
        return metric.sign * target, steps

    def table(self) -> DataFrame:
        verdicts = {pair.behind: "worse" if pair.verdict == "better" else pair.verdict for pair in self.leader_pairs}
        rows: list[list[object]] = [
            [c.name, c.rate, *mean_interval(c.scores), c.diverged, verdicts.get(c.name, "leader")]
            for c in self.candidates
        ]
        header = ["candidate", "tuned lr", self.metric.test, "± 95%", "diverged", "against the leader"]
        return frame(dict(zip(header, row, strict=True)) for row in rows)

    def sentences(self) -> list[str]:
        leader, seeds = self.leader, len(self.leader.trials)
        score = f"a mean {self.metric.test} of {leader.scores.mean():.4g}"
        said = [f"{leader.name} leads, with {score} on {seeds} fresh seeds."]
        verdicts = {
            "better": "It is better than {}.",
            "equivalent": f"It is equivalent to {{}}, within a margin of {self.margin:.2g}.",
            "undecided": "Undecided against {}.",
        }
        for verdict, sentence in verdicts.items():
            if names := [pair.behind + _needs(pair) for pair in self.leader_pairs if pair.verdict == verdict]:
                said.append(sentence.format(", ".join(names)))
        if names := [candidate.name for candidate in self.candidates if candidate.is_at_edge]:
            said.append(f"The best rate still lies at the edge of the widened search for {', '.join(names)}.")
        if any(candidate.diverged for candidate in self.candidates):
            said.append("A seed that diverged scores as its untrained model.")
        return [*said, "The intervals cover seed noise, at these tuned rates and on this data split, and no more."]

    def as_data(self) -> dict[str, Any]:
        target, steps = self.race
        candidates = [
            {
                "name": c.name,
                "lr": c.rate,
                "lr_at_edge": c.is_at_edge,
                "tuning": list(c.tuning.items()),
                "seeds": [run.trial.seed for run in c.trials],
                "scores": c.scores.tolist(),
                "mean": float(c.scores.mean()),
                "diverged": c.diverged,
                "steps_to_target": steps.get(c.name),
            }
            for c in self.candidates
        ]
        about = {"metric": self.metric.test, "margin": self.margin, "leader": self.leader.name, "target": target}
        return about | {"candidates": candidates, "pairs": list(map(asdict, self.pairs)), "sentences": self.sentences()}


def _needs(pair: Pair) -> str:
    return f" (about {pair.seeds_needed:,} seeds would decide)" if pair.seeds_needed else ""
