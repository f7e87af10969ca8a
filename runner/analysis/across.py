"""Verdicts on several data sets or conditions, side by side, and the one verdict on them all."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from matplotlib.ticker import MaxNLocator

from runner.analysis.digits import MISSING, supported
from runner.analysis.earlier_standings import MOST_DRAWN, Standings
from runner.analysis.plots.drawing import TITLE, Plot, panels, plain, wrapped
from runner.analysis.report import Section
from runner.analysis.sentences import in_words, say
from runner.analysis.styles import Style
from runner.analysis.tables import Table
from runner.statistics.influence import decider
from runner.statistics.overall import Overall

MOST_PANELS = 24
PAGE_INCHES = 9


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

    def scores_table(self) -> Table:
        """The candidates by data set: each mean score, with half its 95% interval."""
        first = "candidate " if "candidate" in self.standings else "candidate"
        return Table({first: self.overall.names} | {name: self._cells(each) for name, each in self.standings.items()})

    def overall_section(self) -> Section:
        data = Table.of(self.rows).data
        readable = {key: data[key] for key in ("candidate", "verdict")}
        readable["mean rank"] = [f"{rank:.2f}" for rank in data["mean_rank"]]
        for key in ("wins", "ties", "losses"):  # the reference has none against itself
            readable[key] = [None if row["candidate"] == self.overall.reference else row[key] for row in self.rows]
        evidence, caveats = say("across.evidence", self), say("across.caveats", self)
        return Section("Overall", evidence, Table(data, readable), name="overall", caveats=caveats)

    def ranks_section(self, styles: Mapping[str, Style]) -> Section:
        return Section("Ranks", say("across.ranks_caption", self), figure=self._ranks_figure(styles), name="overall")

    def scores_sections(self, styles: Mapping[str, Style], name: str, figure: Plot | None = None) -> list[Section]:
        """The table, with that figure or else with a panel for each data set: unlike scores must not share an axis."""
        first, *others = [figure] if figure else self._scores_figures(styles)
        heading = f"Scores by {self.noun}"
        found = [Section(heading, say("across.scores_caption", self), self.scores_table(), first, name)]
        for number, each in enumerate(others, 2):
            found.append(Section(f"{heading}, part {number}", figure=each, name=f"{name}_{number}"))
        return found

    def _scores_figures(self, styles: Mapping[str, Style]) -> list[Plot]:
        """As many as it takes for each to fit a page."""
        drawn = list(self.standings.items())[:MOST_PANELS]
        columns, height = 2 if len(drawn) <= 4 else 3, 0.9 + 0.16 * min(len(self.overall.names), MOST_DRAWN)
        count = columns * max(int(PAGE_INCHES / height), 1)
        pages = [drawn[start : start + count] for start in range(0, len(drawn), count)]
        return [self._scores_figure(page, columns, height, styles) for page in pages]

    def _scores_figure(
        self, drawn: Sequence[tuple[str, Standings]], columns: int, height: float, styles: Mapping[str, Style]
    ) -> Plot:
        names = self.overall.names[:MOST_DRAWN]
        figure, all_axes = panels(len(drawn), columns, height)
        for number, (axes, (title, standings)) in enumerate(zip(all_axes, drawn, strict=True)):
            samples = [sample for sample in standings.verdict.samples if sample.name in names]
            rows = [names.index(sample.name) for sample in samples]
            colors = [styles[sample.name].color for sample in samples]
            means, half_widths = np.array([standings.mean_interval(sample) for sample in samples]).reshape(-1, 2).T
            axes.hlines(rows, means - half_widths, means + half_widths, colors)
            axes.scatter(means, rows, 14, colors)
            axes.set_title(wrapped(title, 20), **TITLE)
            axes.set_xlabel(plain(in_words(standings.score), 22), fontsize=9)
            axes.set_ylim(len(names) - 0.5, -0.5)
            axes.xaxis.set_major_locator(MaxNLocator(2))
            if number % columns == 0:
                axes.set_yticks(range(len(names)), [plain(name, 22) for name in names])
            else:
                axes.set_yticks([])
        return figure

    def _ranks_figure(self, styles: Mapping[str, Style]) -> Plot:
        overall, names = self.overall, self.overall.names[:MOST_DRAWN]
        figure, (axes,) = panels(1, columns=1, height=0.7 + 0.32 * len(names))
        axes.axvline(overall.mean_rank(overall.reference), color="black", linewidth=0.8)
        for row, name in enumerate(names):
            ranks, counts = np.unique(overall.ranks[name], return_counts=True)
            color = styles[name].color
            axes.scatter(ranks, np.full(len(ranks), row), 160 * counts / counts.sum(), color="0.75", linewidth=0)
            fill = "white" if overall.status(name) == "undecided" else color
            axes.plot(overall.mean_rank(name), row, "D", color=color, markerfacecolor=fill, markeredgewidth=1.5)
        axes.set_yticks(range(len(names)), [wrapped(f"{name}: {overall.status(name)}", 28) for name in names])
        axes.set(ylim=(len(names) - 0.5, -0.5), xlabel="rank (1 is the best)")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        return figure

    def _cells(self, standings: Standings) -> list[str | None]:
        samples = standings.verdict.by_name
        means, half_widths = zip(*map(standings.mean_interval, samples.values()), strict=True)
        columns = supported(means, standings.precision), supported(half_widths, standings.precision)
        cells = {}
        for name, mean, half_width in zip(samples, *columns, strict=True):
            if mean == MISSING:
                cells[name] = "diverged"
            else:
                cells[name] = mean if half_width == MISSING else f"{mean} ± {half_width}"
        return list(map(cells.get, self.overall.names))
