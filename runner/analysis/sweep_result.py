"""The result of a sweep: its configs, ranked."""

from collections.abc import Sequence
from functools import cached_property

from runner.analysis.ranking import Ranking, Row, rank
from runner.analysis.report import Section
from runner.analysis.result import Result, mean_scores, values_of
from runner.analysis.sweep_plots import CURVES_NOTE, LEADERS, curves_figure, heat_map, settings_figure
from runner.analysis.tables import DataFrame, as_csv, as_text, frame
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
        parts = [f"{_heading(one)}\n{as_text(_ranking_table(one), TERMINAL_ROWS)}" for one in self.rankings]
        parts += self.baseline_lines
        if len(lost := self._casualties()):
            parts.append(f"{_LOST}\n{as_text(lost)}")
        return "\n" + "\n\n".join(parts) + "\n"

    def findings(self) -> list[Section]:
        found = [section for number, one in enumerate(self.rankings, 1) for section in self._sections(one, number)]
        lost = self._casualties()
        return [*found, *self.pictures, *self.handover, *[Section(_LOST, table=lost)] * bool(len(lost))]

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
        sentences = [
            "Each row is the mean of the seeds that completed, with its 95% t interval. A config that lost a seed "
            "ranks below all that lost none. The test score plays no part in the ranking.",
            "The top score flatters its config, which was picked for it, and holds for this one split of the data. "
            "task=compare says whether a difference is real.",
            *self.baseline_lines * (number == 1),
        ]
        leaders = {ranking.label(row): row.completed for row in ranking.rows[:LEADERS] if row.completed}
        best = ranking.rows[0].completed
        code = {"To rerun the leader": self.study.command(best[0].trial.overrides)} if best else {}
        found = [Section(_heading(ranking), sentences, _ranking_table(ranking), code=code)]
        suffix = f"_{number}" * (number > 1)
        if not leaders:
            return found
        found.append(
            Section("Curves of the leading configs", [CURVES_NOTE], None, curves_figure(leaders), f"curves{suffix}")
        )
        if ranking.levels:
            note = "Grey: every config. Blue: the best at each value, with its interval. ×: more trials diverged there."
            found.append(
                Section("Score against each setting", [note], None, settings_figure(ranking), f"settings{suffix}")
            )
        if figure := heat_map(ranking):
            note = "Each cell holds its best config; brighter is better, and * marks one that lost a seed."
            found.append(Section("Two settings together", [note], None, figure, f"heat_map{suffix}"))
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
