"""The result of judging runs that were made elsewhere."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from runner.analysis.across import Across, Outlier
from runner.analysis.judged_plots import Band, band_of, bands_figure
from runner.analysis.latex import as_latex
from runner.analysis.plots import Style, styles_of
from runner.analysis.report import Report, Section, terminal_text
from runner.analysis.sentences import listed, say
from runner.analysis.standings import Standings, known
from runner.analysis.tables import DataFrame, Table, frame
from runner.external.columns import Columns
from runner.external.grouping import DataSet
from runner.external.runs import FetchCurves
from runner.records.files import as_json
from runner.statistics.influence import decider
from runner.statistics.intervals import ALPHA
from runner.statistics.verdict import Look, Verdict

TERMINAL_ROWS, TERMINAL_DATA_SETS = 30, 5
CURVE_CANDIDATES, CURVE_RUNS, CURVE_DATA_SETS = 6, 20, 6  # each run's curve may be a request to a server


@dataclass(eq=False, repr=False)
class Judged(Report):
    """docs/judging.md describes the attributes that are public."""

    runs: DataFrame
    columns: Columns
    data_sets: Sequence[DataSet]
    maximize: bool
    margin: float | None
    baseline: str | None
    lost_pairing: bool  # whether there are seeds, but not the same for all
    notes: list[str] = field(default_factory=list)
    fetch_curves: FetchCurves | None = None
    folder: Path | None = None  # where its report was written

    @cached_property
    def standings(self) -> dict[str, Standings]:
        """By the name of each data set. They share the error rate, as a comparison's conditions do."""
        level, found = ALPHA / len(self.data_sets), {}
        for data_set in self.data_sets:
            samples = [entry.sample for entry in data_set.entries.values()]
            look = Look(level, {sample.name: len(sample.gains) for sample in samples})
            verdict = Verdict(
                samples, self.margin, self.baseline, paired=data_set.paired, looks=[look], next_level=level
            )
            unit = "seed" if data_set.paired else "run"
            found[data_set.name] = Standings(verdict, self.columns.score, self.maximize, unit)
        return found

    @cached_property
    def across(self) -> Across | None:
        return Across(self.standings) if self.columns.across else None

    @property
    def has_usual_margin(self) -> bool:
        return self.margin is None

    @property
    def title(self) -> str:
        title = f"Comparison of {len(self.styles):,} candidates"
        return f"{title} on {len(self.data_sets):,} data sets" if len(self.data_sets) > 1 else title

    @property
    def leader(self) -> str:
        return self.across.overall.leader if self.across else self.standings[""].verdict.leader

    @cached_property
    def styles(self) -> dict[str, Style]:
        """Each candidate's, the same in every figure."""
        if self.across:
            return styles_of(self.across.overall.names)
        return styles_of(sample.name for sample in self.standings[""].verdict.samples)

    @cached_property
    def table(self) -> DataFrame:
        return frame(self._rows)

    @cached_property
    def pairs(self) -> DataFrame:
        return frame(self._pair_rows)

    @cached_property
    def overall(self) -> DataFrame | None:
        return frame(self.across.rows) if self.across else None

    @property
    def warnings(self) -> list[str]:
        return self.notes

    def text(self) -> str:
        sections = [self._answer]
        if self.across and len(self.data_sets) <= TERMINAL_DATA_SETS:
            sections.append(Section("Scores by data set", table=self.across.scores_table()))
        lines = [terminal_text(sections, TERMINAL_ROWS).lstrip(), *(f"Warning: {text}" for text in self.warnings)]
        return "\n".join(lines)

    def findings(self) -> list[Section]:
        found, method = [self._answer], say("judged.method", self)
        if self.across:
            caption, leaders = say("judged.leaders_caption", self), self._leaders_table()
            found += [
                self.across.ranks_section(self.styles),
                *self.across.scores_sections(self.styles, "scores"),
                Section("The verdict on each", caption, leaders, name="leaders", attached=self._whole_tables),
            ]
            method += say("across.method", self.across)
        else:
            pairs = self.standings[""].pairs_section()
            found += [self.standings[""].differences_section(self.styles), replace(pairs, attached=self._whole_tables)]
        if bands := self._bands():
            figure = bands_figure(bands, self.columns.score, self.styles)
            found.append(Section("Curves", say("judged.curves_caption", CURVE_RUNS), figure=figure, name="curves"))
        return [*found, Section("Method", method)]

    def files(self) -> dict[str, bytes]:
        verdicts = [self._as_data(data_set) for data_set in self.data_sets]
        content = verdicts[0]
        if self.across:
            content = {"metric": self.columns.score, "leader": self.leader, "baseline": self.baseline}
            content |= {"overall": self.across.rows, "conditions": verdicts}
        verdict = as_json(content | {"sentences": self._answer.said, "warnings": self.warnings})
        return self.paper_files() | self._whole_tables | {"verdict.json": verdict}

    @cached_property
    def _answer(self) -> Section:
        if self.across:
            section = replace(self.across.overall_section(), advice=say("across.advice", self.across))
        else:
            section = self._verdict(self.data_sets[0])
        return replace(section, caveats=[*section.caveats, *say("judged.coverage", self)])

    @cached_property
    def _rows(self) -> list[dict[str, Any]]:
        return [each.cells | row for each in self.data_sets for row in self._table(each).rows]

    @cached_property
    def _pair_rows(self) -> list[dict[str, Any]]:
        return [each.cells | row for each in self.data_sets for row in self.standings[each.name].pair_rows()]

    @cached_property
    def _whole_tables(self) -> dict[str, bytes]:
        """The files of the tables that the page shows only in part."""
        files = {"pairs.csv": Table.of(self._pair_rows).csv()}
        if self.across:
            tables = [(each.name, self._table(each)) for each in self.data_sets]
            readable = [{"data set": name} | row for name, table in tables for row in Table(table.readable or {}).rows]
            files["candidates.csv"] = Table.of(self._rows).csv()
            files["candidates.tex"] = as_latex(Table.of(readable))
        return files

    def _table(self, data_set: DataSet) -> Table:
        standings = self.standings[data_set.name]
        settings = Table.of(data_set.entries[sample.name].settings for sample in standings.verdict.samples)
        return standings.table({f"tuned {key}": column for key, column in settings.data.items()}, {}, "score")

    def _leaders_table(self) -> Table:
        rows = []
        for data_set in self.data_sets:
            verdict = self.standings[data_set.name].verdict
            if self.baseline:
                header, names = "better than the baseline", verdict.named("better")
            else:
                beaten = set(verdict.beaten)
                header, names = "not shown worse", [one.name for one in verdict.samples[1:] if one.name not in beaten]
            rows.append(data_set.cells | {"leader": verdict.leader, header: listed(names) or None})
        return Table.of(rows)

    def _verdict(self, data_set: DataSet) -> Section:
        standings = self.standings[data_set.name]
        leader = data_set.entries[standings.verdict.leader]
        outlier = None
        if leader.seeds and data_set.paired:
            samples = standings.verdict.samples
            if found := decider(np.array([sample.gains for sample in samples])):
                outlier = Outlier(leader.seeds[found.unit], samples[found.otherwise].name)
        return Section(
            "Verdict",
            advice=say("judged.advice", self, standings, leader.settings, outlier),
            sentences=say("judged.evidence", self, standings, outlier),
            table=self._table(data_set),
            caveats=say("judged.caveats", self, standings),
            name="candidates",
        )

    def _bands(self) -> dict[str, dict[str, Band]]:
        """For each of the first data sets, the mean curves of the leaders and the baseline."""
        if self.fetch_curves is None:
            return {}
        names = list(dict.fromkeys([*itertools.islice(self.styles, CURVE_CANDIDATES), self.baseline or self.leader]))
        has_score = np.isfinite(self.runs[self.columns.score].to_numpy())
        wanted = {}
        for data_set in self.data_sets[:CURVE_DATA_SETS]:
            for name in filter(data_set.entries.__contains__, names):
                wanted[data_set.name, name] = [row for row in data_set.entries[name].rows if has_score[row]][
                    :CURVE_RUNS
                ]
        rows = list(itertools.chain(*wanted.values()))
        curves = dict(zip(rows, self.fetch_curves(self.columns.score, self.runs.loc[rows]), strict=False))
        bands: dict[str, dict[str, Band]] = {}
        for (place, name), own_rows in wanted.items():
            if band := band_of([curves[row] for row in own_rows if row in curves]):
                bands.setdefault(place, {})[name] = band
        return bands

    def _as_data(self, data_set: DataSet) -> dict[str, Any]:
        """As docs/formats.md describes verdict.json."""
        standings = self.standings[data_set.name]
        verdict, sign = standings.verdict, 1 if self.maximize else -1
        candidates = [
            {
                "name": sample.name,
                "settings": data_set.entries[sample.name].settings,
                "seeds": data_set.entries[sample.name].seeds,
                "scores": [known(score) for score in (sign * sample.gains).tolist()],
                "mean": known(sign * sample.mean),
                "diverged": sample.diverged,
            }
            for sample in verdict.samples
        ]
        return {
            "metric": self.columns.score,
            "margin": verdict.margin,
            "leader": verdict.leader,
            "condition": {column: str(value) for column, value in data_set.cells.items()},
            "baseline": verdict.baseline,
            "paired": verdict.paired,
            "most_cost": verdict.cost,
            "candidates": candidates,
            "pairs": standings.pair_rows(),
            "sentences": self._verdict(data_set).said,
        }
