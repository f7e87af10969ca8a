"""One candidate of a comparison: what tuning tried, and the runs that it chose."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from runner.metrics import Metric
from runner.settings import Array
from runner.statistics.blocks import time_blocks
from runner.statistics.samples import RowScores, Sample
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
    def is_in_time_order(self) -> bool:
        return bool(self.best.trial.config["data"].get("order_by"))

    def scores(self, name: str) -> Array:
        """Each replicate's, or NaN where it has none."""
        return np.array([run.outcome.scores.get(name, np.nan) for run in self.runs])

    def mean(self, name: str) -> float:
        scores = self.scores(name)
        return np.nan if np.isnan(scores).all() else float(np.nanmean(scores))

    @cached_property
    def sample(self) -> Sample:
        scores = self.scores(self.metric.judged)
        scores[list(self.stand_ins)] = list(self.stand_ins.values())
        apart = np.abs(self.scores(f"test/{self.metric.other_side}") - scores)
        all_scores = [run.outcome.scores for run in self.runs]
        return Sample(
            self.name,
            gains=-self.metric.sign * scores,
            rows=[self._row_gains(run) for run in self.runs],
            fingerprints=all_scores if len(all_scores[0]) > 2 else (),  # one coarse score may well tie by chance
            estimator_gap=0.0 if np.isnan(apart).all() else float(np.nanmean(apart)),
        )

    def _row_gains(self, run: Run) -> RowScores | None:
        rows = run.rows_of(self.metric.judged)
        if self.metric.judged not in rows:
            return None
        gains = -self.metric.sign * rows[self.metric.judged]
        if not np.isfinite(gains).all():  # too large for the float32 that earlier releases stored
            return None
        return RowScores(gains, time_blocks(len(gains)) if self.is_in_time_order else rows["units"])
