"""Groups a sweep's trials by config, and ranks the configs on validation scores."""

import collections
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from runner.analysis.tables import in_order
from runner.metrics import Metric
from runner.overrides import brief, describe
from runner.statistics.intervals import mean_interval
from runner.styles import Style, styles_of
from runner.training.run import Run
from runner.training.trial import Trial


def shared_metric(trials: Sequence[Trial]) -> Metric:
    """The most telling metric that every trial has."""
    return next(metric for metric in trials[0].metrics if all(metric in trial.metrics for trial in trials))


@dataclass(frozen=True)
class Row:
    """The seeds of one config. Scores are those of the seeds that completed."""

    settings: dict[str, str]
    seeds: list[Run]
    mean: float
    half_width: float
    test_mean: float

    @property
    def name(self) -> str:
        return describe(self.settings)

    @property
    def completed(self) -> list[Run]:
        return [seed for seed in self.seeds if seed.completed]

    @property
    def is_whole(self) -> bool:
        """Whether every seed completed."""
        return all(seed.completed for seed in self.seeds)

    def count(self, state: str) -> int:
        return sum(seed.outcome.state == state for seed in self.seeds)


@dataclass(frozen=True)
class Ranking:
    """Configs of one model kind on one data set, best first. One that lost a seed ranks below all that lost none."""

    title: str
    metric: Metric
    rows: list[Row]

    @property
    def contenders(self) -> list[Row]:
        """The rows that lost no seed. If every row did, those that have a score."""
        return [row for row in self.rows if row.is_whole] or [row for row in self.rows if row.completed]

    @property
    def close_rows(self) -> list[Row]:
        """The contenders whose intervals overlap the best one's."""
        best, *others = self.contenders
        return [row for row in others if abs(row.mean - best.mean) < row.half_width + best.half_width]

    def label(self, row: Row) -> str:
        """In few words, what sets it apart from the other rows."""
        return brief({key: row.settings[key] for key in self.levels} or row.settings)

    @cached_property
    def styles(self) -> dict[str, Style]:
        """Under each row's label."""
        return styles_of(map(self.label, self.rows))

    @cached_property
    def levels(self) -> dict[str, list[str]]:
        """Each setting that varies, with its values in order."""
        levels = {key: {row.settings[key] for row in self.rows} for key in self.rows[0].settings}
        return {key: in_order(values) for key, values in levels.items() if len(values) > 1}


def rank(runs: Sequence[Run]) -> list[Ranking]:
    comparable = collections.defaultdict[object, list[Run]](list)
    for run in runs:
        comparable[run.trial.ranking_key].append(run)
    return [_rank(group) for group in comparable.values()]


def _rank(runs: list[Run]) -> Ranking:
    metric, first = shared_metric([run.trial for run in runs]), runs[0].trial
    configs = collections.defaultdict[tuple[tuple[str, str], ...], dict[int, Run]](dict)
    for run in runs:  # the same config and seed twice is one piece of evidence, not two
        settings = tuple(item for item in run.trial.settings.items() if item[0] != "seed")
        configs[settings][run.trial.seed] = run
    rows = []
    for settings, seeds in configs.items():
        scores = [run.outcome.scores for run in seeds.values() if run.completed]
        mean, half_width = mean_interval([each[metric.val] for each in scores])
        test_mean, _ = mean_interval([each.get(metric.test, math.nan) for each in scores])
        rows.append(Row(dict(settings), list(seeds.values()), mean, half_width, test_mean))
    rows.sort(key=lambda row: (-len(row.completed) / len(row.seeds), metric.sign * row.mean if row.completed else 0))
    model = {"command": "your script", "function": "your function"}.get(first.kind, first.kind)
    source = first.choices.get("data", "the data")
    title = model if source == "none" else f"{model} on {source}"
    data = {key: value for key, value in rows[0].settings.items() if key.startswith("data.")}
    fixed = {key: value for key, value in data.items() if all(row.settings[key] == value for row in rows)}
    return Ranking(f"{title} with {describe(fixed)}" if fixed else title, metric, rows)
