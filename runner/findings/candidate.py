"""What a comparison has trained so far, as its driver hands that over."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from runner.findings.stored import Tried
from runner.metrics import Metric
from runner.settings import Array
from runner.statistics.blocks import time_blocks
from runner.statistics.samples import RowScores, Sample
from runner.statistics.verdict import Verdict
from runner.training.run import Run
from runner.training.trial import Trial


@dataclass(frozen=True, kw_only=True)
class Candidate:
    """`Standing` explains the fields that it shares."""

    name: str
    metric: Metric
    trial: Trial  # at the best settings, or as it was given until there are any
    best: Tried | None = None
    tried: Sequence[Tried] = ()
    runs: Sequence[Run] = ()  # that test it, in the order of the replicates. Each completed or diverged
    tuning_runs: Sequence[Run] = ()
    is_tuned: bool = True
    is_at_edge: bool = False
    importance: Mapping[str, float] = field(default_factory=dict)
    failed: int = 0
    error: str = ""
    is_set_aside: bool = False  # for its failures

    @property
    def completed(self) -> list[Run]:
        return [run for run in self.runs if run.completed]

    @property
    def is_in_time_order(self) -> bool:
        return bool(self.trial.config["data"].get("order_by"))

    def scores(self, name: str) -> Array:
        """Each replicate's, or NaN where it has none."""
        return np.array([run.outcome.scores.get(name, np.nan) for run in self.runs])

    @cached_property
    def sample(self) -> Sample:
        """What the statistics judge."""
        scores = self.scores(self.metric.judged)
        apart = np.abs(self.scores(f"test/{self.metric.other_side}") - scores)
        all_scores = [run.outcome.scores for run in self.runs]
        is_telling = bool(all_scores) and len(all_scores[0]) > 2  # one coarse score may well tie by chance
        return Sample(
            self.name,
            gains=-self.metric.sign * scores,
            rows=[self._row_gains(run) for run in self.runs],
            fingerprints=all_scores if is_telling else (),
            estimator_gap=0.0 if np.isnan(apart).all() else float(np.nanmean(apart)),
        )

    def _row_gains(self, run: Run) -> RowScores | None:
        rows = run.rows_of(self.metric.judged)
        if self.metric.judged not in rows:
            return None
        gains = -self.metric.sign * rows[self.metric.judged]
        if not np.isfinite(gains).all():
            return None
        return RowScores(gains, time_blocks(len(gains)) if self.is_in_time_order else rows["units"])


@dataclass(frozen=True, kw_only=True)
class Comparison:
    """The candidates under one condition, best first as far as tuning can tell."""

    candidates: Sequence[Candidate]
    verdict: Verdict | None = None  # of the last look, which need not have seen every candidate or run
    name: str = ""
    labels: Mapping[str, str] = field(default_factory=dict)
    leader_run: Run | None = None
    is_tuned_in_each_replicate: bool = False
