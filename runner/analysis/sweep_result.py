"""The result of a sweep: its configs, ranked."""

import collections
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property

from runner.analysis.digits import supported, typical
from runner.analysis.next_steps import comparison_of_configs
from runner.analysis.prose.runs import sweep_advice, sweep_caveats
from runner.analysis.ranking import Ranking, Row, rank
from runner.analysis.report import Section, terminal_text
from runner.analysis.result import CHARTED_RUNS, Result, mean_scores, values_of
from runner.analysis.tables import DataFrame, Table, frame
from runner.overrides import brief_keys, shortened
from runner.training.run import Run
from runner.words import in_words

TERMINAL_ROWS = 20
_LOSSES = ("diverged", "failed", "interrupted")


class SweepResult(Result):
    @cached_property
    def rankings(self) -> list[Ranking]:
        return rank(self.runs)

    @property
    def title(self) -> str:
        return f"Sweep of {len(self.runs):,} trials"

    @property
    def leader(self) -> str | None:
        return self.rankings[0].rows[0].name if self.leading_runs else None

    @property
    def leading_runs(self) -> Sequence[Run]:
        return self.rankings[0].rows[0].completed

    @property
    def ranked_by(self) -> str:
        return self.rankings[0].metric.val

    @property
    def comparable_runs(self) -> Mapping[str, Sequence[Run]]:
        """Of the seed with which the most of them completed."""
        seeds = collections.defaultdict[int, list[Run]](list)
        for row in self.rankings[0].rows[:CHARTED_RUNS]:
            for run in row.completed:
                seeds[run.trial.seed].append(run)
        return {"": max(seeds.values(), key=len, default=[])}

    @property
    def colors(self) -> dict[str, str]:
        return {
            run.folder.path.name: ranking.styles[ranking.label(row)].color
            for ranking in self.rankings
            for row in ranking.rows
            for run in row.seeds
        }

    @property
    def table(self) -> DataFrame:
        """The columns of results.csv, and the mean of every score."""
        return frame(
            cells
            | {"rank": cells["rank"] or None}
            | {key: value for key, value in values_of(row.seeds[0].trial).items() if key in row.settings}
            | mean_scores(row.completed)
            for row, cells in self._results()
        )

    def text(self) -> str:
        heading = f"\n== {self.rankings[0].title}" if self.rankings[1:] else ""
        return heading + terminal_text([*map(self._verdict, self.rankings), *self._casualties()], TERMINAL_ROWS)

    def contents(self) -> list[Section]:
        from runner.analysis.plots.sweeps import sweep_sections

        found = []
        for number, ranking in enumerate(self.rankings, 1):
            suffix = "" if number == 1 else f"_{number}"
            sections = [self._verdict(ranking), *sweep_sections(ranking)]
            found += [replace(section, name=section.name + suffix) for section in sections]
        found[0] = replace(found[0], attached={"results.csv": self._results_file})
        return [*found, *self.pictures, *self.handover, *self._casualties()]

    def files(self) -> dict[str, bytes]:
        return (
            {"results.csv": self._results_file}
            | self.images(*(section.name for section in self.pictures))
            | super().files()
        )

    @cached_property
    def _results_file(self) -> bytes:
        return Table.of(cells for _, cells in self._results()).csv()

    def _results(self) -> list[tuple[Row, dict[str, object]]]:
        """Every config, with the same columns whatever happened."""
        return [
            (
                row,
                {"rank": place if row.completed else "", **row.settings, "ranked_by": ranking.metric.val}
                | {"mean": row.mean, "low": row.mean - row.half_width, "high": row.mean + row.half_width}
                | {"seeds": len(row.seeds), **{loss: row.count(loss) for loss in _LOSSES}, "test_mean": row.test_mean}
                | {"folders": " ".join(run.folder.path.name for run in row.seeds)},
            )
            for ranking in self.rankings
            for place, row in enumerate(ranking.rows, 1)
        ]

    def _casualties(self) -> list[Section]:
        lost = [run for run in self.runs if not run.completed]
        table = Table.of(
            {"folder": run.folder.path.name, "trial": run.trial.name, "outcome": str(run.outcome)} for run in lost
        )
        return [Section("Trials that did not complete", table=table, name="lost")] if lost else []

    def _verdict(self, ranking: Ranking) -> Section:
        best, commands = ranking.rows[0], {}
        if arguments := comparison_of_configs(ranking):
            commands["To find out whether the lead is real"] = self.study.command(arguments)
        if best.completed:
            commands["To rerun the leader"] = self.study.command(best.completed[0].trial.overrides)
        score = supported([row.mean for row in ranking.rows], _precision(ranking))[0]
        doubt, scale = (self.trivial.doubt, self.trivial.scale) if ranking is self.rankings[0] else ("", [])
        return Section(
            ranking.title,
            advice=[sweep_advice(ranking, score) + doubt],
            table=_ranking_table(ranking),
            caveats=[*sweep_caveats(ranking), *scale],
            code=commands,
            name="ranking",
        )


def _precision(ranking: Ranking) -> float:
    return typical(row.half_width for row in ranking.contenders[:TERMINAL_ROWS])


def _ranking_table(ranking: Ranking) -> Table:
    rows, metric = ranking.rows, ranking.metric
    keys = brief_keys(list(ranking.levels)) if len(ranking.levels) > 3 else {key: key for key in ranking.levels}
    configs = {"rank": [place if row.completed else None for place, row in enumerate(rows, 1)]}
    settings = {keys[key]: [shortened(row.settings[key]) for row in rows] for key in keys}
    scores = {metric.val: [row.mean for row in rows], "± 95%": [row.half_width for row in rows]}
    if any(math.isfinite(row.test_mean) for row in rows):
        scores[metric.test] = [row.test_mean for row in rows]
    counts = {"seeds": [len(row.seeds) for row in rows]}
    counts |= {loss: [row.count(loss) for row in rows] for loss in _LOSSES if any(row.count(loss) for row in rows)}
    rounded = {in_words(key): supported(column, _precision(ranking)) for key, column in scores.items()}
    return Table({**configs, **settings, **scores, **counts}, {**configs, **settings, **rounded, **counts})
