"""The result of a sweep: its configs, ranked."""

import collections
from collections.abc import Sequence
from functools import cached_property

from matplotlib.figure import Figure

from runner.analysis.plots import styles_of
from runner.analysis.ranking import Ranking, Row, rank
from runner.analysis.report import Section
from runner.analysis.result import CHARTED_RUNS, Result, mean_scores, values_of
from runner.analysis.sentences import say
from runner.analysis.sweep_plots import LEADERS, curves_figure, heat_map, settings_figure
from runner.analysis.tables import DataFrame, as_csv, as_plain_text, frame, shown
from runner.overrides import brief_keys, shortened
from runner.training.run import Run

TERMINAL_ROWS = 20
_LOSSES = ("diverged", "failed", "interrupted")
_LOST = "Trials that did not complete"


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
    def comparable_runs(self) -> Sequence[Run]:
        """Of the seed with which the most of them completed."""
        seeds = collections.defaultdict[int, list[Run]](list)
        for row in self.rankings[0].rows[:CHARTED_RUNS]:
            for run in row.completed:
                seeds[run.trial.seed].append(run)
        return max(seeds.values(), key=len, default=[])

    def headline(self) -> str:
        if self.leader is None:
            return "No trial completed."
        best, *others = self.rankings[0].rows
        if not others:
            return f"The mean {self.ranked_by} is {shown(best.mean)}."
        return (
            f"{self.leader} has the best {self.ranked_by}, {shown(best.mean)}. "
            "A sweep does not say whether that lead is real: task=compare does."
        )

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
        parts = [f"{_heading(one)}\n{as_plain_text(_ranking_table(one), TERMINAL_ROWS)}" for one in self.rankings]
        parts += self.baseline_lines
        if len(lost := self._casualties()):
            parts.append(f"{_LOST}\n{as_plain_text(lost)}")
        return "\n" + "\n\n".join(parts) + "\n"

    def findings(self) -> list[Section]:
        found = [section for number, one in enumerate(self.rankings, 1) for section in self._sections(one, number)]
        found += [*self.pictures, *self.handover]
        if len(lost := self._casualties()):
            found.append(Section(_LOST, table=lost))
        return found

    def files(self) -> dict[str, bytes]:
        table = as_csv(frame(cells for _, cells in self._results()))
        return {"results.csv": table} | self.images(*(section.name for section in self.pictures)) | super().files()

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

    def _casualties(self) -> DataFrame:
        lost = (run for run in self.runs if not run.completed)
        return frame(
            {"folder": run.folder.path.name, "trial": run.trial.name, "outcome": str(run.outcome)} for run in lost
        )

    def _sections(self, ranking: Ranking, number: int) -> list[Section]:
        sentences = say("runs.ranking_caption")
        if number == 1:
            sentences += self.baseline_lines
        leaders = {ranking.label(row): row.completed for row in ranking.rows[:LEADERS] if row.completed}
        best = ranking.rows[0].completed
        code = {"To rerun the leader": self.study.command(best[0].trial.overrides)} if best else {}
        found = [Section(_heading(ranking), sentences, _ranking_table(ranking), code=code)]
        if not leaders:
            return found
        suffix = "" if number == 1 else f"_{number}"

        def add(heading: str, name: str, figure: Figure) -> None:
            found.append(Section(heading, say(f"runs.{name}_caption"), figure=figure, name=name + suffix))

        add("Curves of the leading configs", "curves", curves_figure(leaders, styles_of(leaders)))
        if ranking.levels:
            add("Score against each setting", "settings", settings_figure(ranking))
        if figure := heat_map(ranking):
            add("Two settings together", "heat_map", figure)
        return found


def _heading(ranking: Ranking) -> str:
    return f"{ranking.title}, ranked by {ranking.metric.val} ({ranking.metric.direction})"


def _ranking_table(ranking: Ranking) -> DataFrame:
    keys = brief_keys(list(ranking.levels)) if len(ranking.levels) > 3 else {key: key for key in ranking.levels}
    losses = [loss for loss in _LOSSES if loss == "diverged" or any(row.count(loss) for row in ranking.rows)]
    return frame(
        {"rank": place if row.completed else "–", **{keys[key]: shortened(row.settings[key]) for key in keys}}
        | {ranking.metric.val: row.mean, "± 95%": row.half_width, "seeds": len(row.seeds)}
        | {**{loss: row.count(loss) for loss in losses}, ranking.metric.test: row.test_mean}
        for place, row in enumerate(ranking.rows, 1)
    )
