"""A verdict as tables, sentences and a figure, whoever made the runs."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from runner.analysis.digits import digits, supported, typical
from runner.analysis.plots.drawing import Plot, panels, wrapped
from runner.analysis.report import Section
from runner.analysis.sentences import in_words, say
from runner.analysis.styles import Style
from runner.analysis.tables import Table
from runner.statistics.divergence import highest_risk
from runner.statistics.intervals import mean_interval
from runner.statistics.pairs import Pair
from runner.statistics.power import Forecast
from runner.statistics.samples import Sample
from runner.statistics.verdict import Verdict

MOST_PAIRS = 100  # in the report's table of every pair
MOST_DRAWN = 40  # candidates in a figure
_NO_FORECAST = Forecast()


class OpenPair(NamedTuple):
    """An undecided pair with the reference, and what would probably decide it."""

    name: str  # of the other candidate
    replicates: int | None
    data_factor: float | None
    needs_data: bool  # whether replicates alone are unlikely to
    has_interval: bool
    rests_on_few_runs: bool  # its interval excludes zero, but one side has too few runs to trust that


class Risk(NamedTuple):
    name: str
    diverged: int
    runs: int
    highest_percent: float  # the top of the 95% interval for its chance of diverging


@dataclass(frozen=True)
class Standings:
    verdict: Verdict
    score: str  # its name
    maximize: bool
    unit: str = "replicate"  # the word for one run of each candidate

    @cached_property
    def precision(self) -> float:
        """The half-width that sets the digits of the scores: that of the means, or of their gaps if that is less."""
        of_means = typical(self.mean_interval(sample)[1] for sample in self.verdict.samples)
        return float(np.fmin(of_means, _half_width(self.verdict.against.values())))

    @property
    def leading_score(self) -> str:
        """As the table has it."""
        return supported([self.mean_interval(sample)[0] for sample in self.verdict.samples], self.precision)[0]

    @property
    def overlapping(self) -> list[str]:
        """The candidates that are shown to differ from the reference, though the intervals of their means overlap."""
        mean, half_width = self.mean_interval(self.verdict.by_name[self.verdict.reference])
        found = []
        for name in [*self.verdict.named("worse"), *self.verdict.named("better")]:
            other_mean, other_half_width = self.mean_interval(self.verdict.by_name[name])
            if abs(mean - other_mean) < half_width + other_half_width:
                found.append(name)
        return found

    @property
    def stopped_early(self) -> list[Sample]:
        most = max(len(sample.gains) for sample in self.verdict.samples)
        return [each for each in self.verdict.samples if each.name in self.verdict.stopped and len(each.gains) < most]

    @property
    def cost_percent(self) -> float | None:
        """Of the leader's score, where that is the larger."""
        cost, score = self.verdict.cost, abs(self.verdict.samples[0].mean)
        return 100 * cost / score if cost is not None and cost < score else None

    @property
    def risks(self) -> list[Risk]:
        """Of the candidates that diverged in some of their runs, best first."""
        return [
            Risk(sample.name, sample.diverged, len(sample.gains), 100 * highest_risk(sample))
            for sample in self.verdict.samples
            if sample.diverged and len(sample.completed)
        ]

    def equivalent(self, *, real_lead: int) -> list[str]:
        """The equivalent candidates that are really ahead of the reference (1), really behind it (−1), or neither."""
        found = []
        for name in self.verdict.named("equivalent"):
            pair = self.verdict.against[name]
            side = 1 if pair.ahead == name else -1
            if real_lead == (side if pair.significant else 0):
                found.append(name)
        return found

    @cached_property
    def open_pairs(self) -> list[OpenPair]:
        found = []
        for pair in self.verdict.undecided:
            replicates, data_factor = self._forecasts[pair]
            found.append(
                OpenPair(
                    name=pair.other(self.verdict.reference),
                    replicates=rounded_up(replicates) if replicates else None,
                    data_factor=data_factor,
                    needs_data=not replicates and pair.variance is not None and pair.variance.floor > 0,
                    has_interval=pair.has_interval,
                    rests_on_few_runs=pair.significant and not self.verdict.paired,
                )
            )
        return found

    def mean_interval(self, sample: Sample) -> tuple[float, float]:
        """The mean score of its runs that completed, and half the 95% interval of that."""
        return mean_interval(sample.completed if self.maximize else -sample.completed)

    @property
    def verdict_column(self) -> str:
        return "against the baseline" if self.verdict.baseline else "against the leader"

    def table(
        self,
        tuned: Mapping[str, Sequence[object]],
        others: Mapping[str, Sequence[float]],
        score: str,
        header: Callable[[str], str] = str,
    ) -> Table:
        """With `tuned` settings, each under its `header`, and `others` scores. Programs get the mean as `score`."""
        samples = self.verdict.samples
        names, diverged = [sample.name for sample in samples], [sample.diverged for sample in samples]
        means, half_widths = zip(*map(self.mean_interval, samples), strict=True)
        counts, statuses = [len(sample.gains) for sample in samples], list(map(self.verdict.status, names))
        data: dict[str, Sequence[Any]] = {"candidate": names, **tuned, score: means, "± 95%": half_widths, **others}
        data |= {"replicates": counts, "diverged": diverged, self.verdict_column: statuses}

        readable: dict[str, Sequence[object]] = {"candidate": names, "verdict": statuses}
        readable |= {header(key): column for key, column in tuned.items()}
        readable[in_words(self.score)] = supported(means, self.precision)
        readable["± 95%"] = supported(half_widths, self.precision)
        readable |= {in_words(key): supported(column, typical(column) / 10) for key, column in others.items()}
        readable[f"{self.unit}s"] = counts
        if any(diverged):
            readable["diverged"] = diverged
        return Table(data, readable)

    def pair_rows(self) -> list[dict[str, Any]]:
        """Every pair, as docs/formats.md has it."""
        return [self._row(pair) for pair in self.verdict.pairs]

    def differences_section(self, styles: Mapping[str, Style]) -> Section:
        caption = say("verdict.differences_caption", self)
        return Section("Differences", caption, figure=self._differences_figure(styles), name="differences")

    def pairs_section(self) -> Section:
        heading = "Every pair" if self._shown == self.verdict.pairs else f"Every pair with {self.verdict.reference}"
        data, precision = Table.of(map(self._row, self._shown)).data, _half_width(self._shown)
        readable = {key: data[key] for key in ("ahead", "behind", "verdict")}
        for key, header in {"difference": "gap", "low": "at least", "high": "at most"}.items():
            readable[header] = supported(data[key], precision)
        if any(data["seeds_needed"]):
            readable[f"{self.unit}s needed"] = [count and rounded_up(count) for count in data["seeds_needed"]]
        if any(data["data_needed"]):
            readable["times the data needed"] = [factor and digits(factor) for factor in data["data_needed"]]
        return Section(heading, say("verdict.pairs_caption", self), Table(data, readable), name="pairs")

    @property
    def _shown(self) -> list[Pair]:
        return self.verdict.pairs if len(self.verdict.pairs) <= MOST_PAIRS else list(self.verdict.against.values())

    @cached_property
    def _forecasts(self) -> dict[Pair, Forecast]:
        """A forecast costs far more than a verdict, so only the pairs that are shown get one."""
        return {pair: self.verdict.forecast(pair) for pair in self._shown}

    def _row(self, pair: Pair) -> dict[str, Any]:
        forecast = self._forecasts.get(pair, _NO_FORECAST)
        return {
            "ahead": pair.ahead,
            "behind": pair.behind,
            "difference": known(pair.difference),
            "low": known(pair.low),
            "high": known(pair.high),
            "verdict": pair.verdict,
            "seeds_needed": forecast.replicates,
            "data_needed": forecast.data_factor,
            "replicates": pair.replicates,
            "significant": pair.significant,
        }

    def _differences_figure(self, styles: Mapping[str, Style]) -> Plot:
        verdict = self.verdict
        drawn = dict(list(verdict.against.items())[:MOST_DRAWN])
        figure, (axes,) = panels(1, columns=1, height=0.9 + 0.34 * len(drawn))
        axes.axvline(0, color="black", linewidth=0.8)
        labels = []
        for row, (name, pair) in enumerate(drawn.items()):
            gap, low, high = pair.lead_of(verdict.reference)
            axes.errorbar(gap, row, xerr=[[gap - low], [high - gap]], fmt="o", color=styles[name].color)
            labels.append(wrapped(f"{name}: {verdict.status(name)}", 26, lines=3))
        if verdict.margin > 2 * max(map(abs, axes.get_xlim())):  # it would squeeze the intervals into dots
            axes.set_xlim(axes.get_xlim())
        axes.axvspan(-verdict.margin, verdict.margin, color="0.5", alpha=0.15, linewidth=0)
        axes.set_yticks(range(len(labels)), labels)
        axes.locator_params("x", nbins=4)
        axes.set_ylim(len(labels) - 0.5, -0.5)
        axes.set_xlabel(wrapped(f"how far behind {verdict.reference}, in {in_words(self.score)}", 36, lines=3))
        return figure


def _half_width(pairs: Iterable[Pair]) -> float:
    return typical((pair.high - pair.low) / 2 for pair in pairs)


def tuned_header(key: str) -> str:
    return "peak rate" if key == "tuned lr" else key.replace("tuned optimizer.", "tuned ")


def known(number: float) -> float | None:
    """JSON has no NaN."""
    return None if math.isnan(number) else number


def rounded_up(replicates: int) -> int:
    """A forecast is no more exact than this.

    >>> rounded_up(23), rounded_up(161)
    (25, 170)
    """
    step = 5 if replicates <= 100 else 10
    return math.ceil(replicates / step) * step
