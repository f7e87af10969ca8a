"""Verdicts on several data sets or conditions, side by side, and the one verdict on them all."""

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from runner.analysis.plots import TITLE, Style, panels, plain
from runner.analysis.report import Section
from runner.analysis.sentences import say
from runner.analysis.standings import MOST_DRAWN, Standings
from runner.analysis.tables import DataFrame, frame, shown
from runner.statistics.influence import decider
from runner.statistics.overall import Overall

MOST_PANELS = 24


class Outlier(NamedTuple):
    """A data set because of which the mean score would name another leader than the ranks do."""

    name: str
    favourite: str


@dataclass(frozen=True)
class Across:
    standings: Mapping[str, Standings]  # by the name of each data set
    noun: str = "data set"
    sources: Sequence[Hashable] | None = None  # equal for those that were tested on the same rows

    @cached_property
    def overall(self) -> Overall:
        return Overall([each.verdict for each in self.standings.values()], self.sources)

    @property
    def unranked(self) -> list[str]:
        """The data sets that lack some candidate."""
        return [name for number, name in enumerate(self.standings) if number not in self.overall.ranked]

    @property
    def level_with_leader(self) -> list[str]:
        best = self.overall.mean_rank(self.overall.leader)
        return [name for name in self.overall.names[1:] if self.overall.mean_rank(name) == best]

    @property
    def outlier(self) -> Outlier | None:
        all_standings = list(self.standings.values())
        if self.unranked or len({each.score for each in all_standings}) > 1:
            return None
        names = self.overall.names
        found = decider(np.array([[each.verdict.by_name[name].mean for each in all_standings] for name in names]))
        if found is None or names[found.leader] == self.overall.leader:
            return None
        return Outlier(list(self.standings)[found.unit], names[found.leader])

    @cached_property
    def rows(self) -> list[dict[str, Any]]:
        """A row for each candidate, best first."""
        overall = self.overall
        return [
            {"candidate": name, "mean_rank": overall.mean_rank(name)}
            | overall.record(name)._asdict()
            | {"verdict": overall.status(name)}
            for name in overall.names
        ]

    def scores_table(self) -> DataFrame:
        """The candidates by data set: each mean score, with half its 95% interval."""
        table = frame({name: self._cells(standings) for name, standings in self.standings.items()})
        table.insert(0, "candidate " if "candidate" in table else "candidate", self.overall.names)
        return table

    def sentences(self) -> list[str]:
        return say("across.summary", self)

    def overall_section(self, styles: Mapping[str, Style]) -> Section:
        sentences = [*self.sentences(), *say("across.ranks_caption", self)]
        return Section("Overall", sentences, frame(self.rows), self._ranks_figure(styles), "overall")

    def scores_figure(self, styles: Mapping[str, Style]) -> Figure:
        """A panel for each data set, since unlike scores must not share an axis."""
        names = self.overall.names[:MOST_DRAWN]
        drawn = list(self.standings.items())[:MOST_PANELS]
        columns = 3 if len(drawn) in (3, 5, 6, 9) else 4
        figure, all_axes = panels(len(drawn), columns, height=0.9 + 0.17 * len(names))
        for number, (axes, (title, standings)) in enumerate(zip(all_axes, drawn, strict=True)):
            samples = [sample for sample in standings.verdict.samples if sample.name in names]
            rows = [names.index(sample.name) for sample in samples]
            colors = [styles[sample.name].color for sample in samples]
            means, half_widths = np.array([standings.mean_interval(sample) for sample in samples]).reshape(-1, 2).T
            axes.hlines(rows, means - half_widths, means + half_widths, colors)
            axes.scatter(means, rows, 14, colors)
            axes.set_title(plain(title, 28), **TITLE)
            axes.set_xlabel(plain(standings.score, 28), fontsize=8)
            axes.set_ylim(len(names) - 0.5, -0.5)
            axes.xaxis.set_major_locator(MaxNLocator(3))
            if number % columns == 0:
                axes.set_yticks(range(len(names)), [plain(name, 30) for name in names])
            else:
                axes.set_yticks([])
        return figure

    def _ranks_figure(self, styles: Mapping[str, Style]) -> Figure:
        overall, names = self.overall, self.overall.names[:MOST_DRAWN]
        figure, (axes,) = panels(1, columns=1, height=1 + 0.3 * len(names))
        axes.axvline(overall.mean_rank(overall.reference), color="black", linewidth=0.8)
        for row, name in enumerate(names):
            ranks, counts = np.unique(overall.ranks[name], return_counts=True)
            color = styles[name].color
            axes.scatter(ranks, np.full(len(ranks), row), 160 * counts / counts.sum(), color="0.75", linewidth=0)
            fill = "white" if overall.status(name) == "undecided" else color
            axes.plot(overall.mean_rank(name), row, "D", color=color, markerfacecolor=fill, markeredgewidth=1.5)
        axes.set_yticks(range(len(names)), [f"{plain(name, 40)}: {overall.status(name)}" for name in names])
        axes.set(ylim=(len(names) - 0.5, -0.5), xlabel="rank (1 is the best)")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        return figure

    def _cells(self, standings: Standings) -> list[str | None]:
        samples = standings.verdict.by_name
        return [
            with_interval(*standings.mean_interval(samples[name])) if name in samples else None
            for name in self.overall.names
        ]


def with_interval(mean: float, half_width: float) -> str:
    """Both to the second digit of the half-width.

    >>> with_interval(0.861234, 0.00123), with_interval(1234.5, 210), with_interval(0.5, math.nan)
    ('0.8612 ± 0.0012', '1234 ± 210', '0.5')
    """
    if math.isnan(mean):
        return "diverged"
    if not half_width > 1e-9 * abs(mean):
        return shown(mean)
    decimals = max(1 - math.floor(math.log10(half_width)), 0)
    if decimals > 8 or abs(mean) >= 1e9:
        return f"{shown(mean)} ± {half_width:.2g}"
    return f"{mean:.{decimals}f} ± {half_width:.{decimals}f}"
