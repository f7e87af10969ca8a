"""Groups a sweep's trials by config, and ranks the configs on validation scores."""

import collections
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from runner.analysis.stats import mean_interval
from runner.models.base import sign
from runner.records.plan import describe
from runner.settings import Array
from runner.training.run import Ended, Run


def shared_metric(runs: Sequence[Run]) -> str:
    """The most telling score that every run has."""
    return next(metric for metric in runs[0].trial.metrics if all(metric in run.trial.metrics for run in runs))


def mean_curve(runs: Sequence[Run], metric: str) -> tuple[Array, Array]:
    curves = [run.folder.points.curve(metric) for run in runs]
    return curves[0][0], np.mean([values for _, values in curves], axis=0)


def on_test(metric: str) -> str:
    return metric.replace("val/", "test/")


@dataclass(frozen=True)
class Row:
    """The seeds of one config. Scores are those of the seeds that completed."""

    settings: dict[str, str]
    seeds: list[Ended]
    mean: float
    half_width: float
    test_mean: float

    @property
    def name(self) -> str:
        return describe(self.settings)

    @property
    def completed(self) -> list[Ended]:
        return [seed for seed in self.seeds if seed.completed]

    def count(self, outcome: str) -> int:
        return sum(seed.result.outcome == outcome for seed in self.seeds)


@dataclass(frozen=True)
class Ranking:
    """Configs of one model kind on one data set, best first. One that lost a seed ranks below all that lost none."""

    title: str
    metric: str
    rows: list[Row]

    @property
    def levels(self) -> dict[str, list[str]]:
        """Each setting that varies, with its values in order."""
        levels = {key: {row.settings[key] for row in self.rows} for key in self.rows[0].settings}
        return {key: sorted(values, key=_natural) for key, values in levels.items() if len(values) > 1}


def rank(trials: Sequence[Ended]) -> list[Ranking]:
    comparable = collections.defaultdict[object, list[Ended]](list)
    for ended in trials:
        comparable[ended.run.ranking_key].append(ended)
    return [_rank(group) for group in comparable.values()]


def _rank(trials: list[Ended]) -> Ranking:
    metric, first = shared_metric([ended.run for ended in trials]), trials[0].run
    configs = collections.defaultdict[tuple[tuple[str, str], ...], dict[int, Ended]](dict)
    for ended in trials:  # the same config and seed twice is one piece of evidence, not two
        settings = tuple(item for item in ended.run.job.settings.items() if item[0] != "seed")
        configs[settings][ended.run.trial.seed] = ended
    rows = []
    for settings, seeds in configs.items():
        scores = [ended.result.scores for ended in seeds.values() if ended.completed]
        test_mean, _ = mean_interval([score[on_test(metric)] for score in scores])
        rows.append(Row(dict(settings), list(seeds.values()), *mean_interval([s[metric] for s in scores]), test_mean))
    rows.sort(key=lambda row: (-len(row.completed) / len(row.seeds), sign(metric) * row.mean if row.completed else 0))
    title = f"{first.trial.model.kind} on {first.job.choices.get('data', 'the data')}"
    data = {key: value for key, value in rows[0].settings.items() if key.startswith("data.")}
    fixed = {key: value for key, value in data.items() if all(row.settings[key] == value for row in rows)}
    return Ranking(f"{title} with {describe(fixed)}" if fixed else title, metric, rows)


def as_number(text: str) -> float | None:
    try:
        return float(text) if math.isfinite(float(text)) else None
    except ValueError:
        return None


def _natural(value: str) -> tuple[float, str]:
    number = as_number(value)
    return math.inf if number is None else number, value
