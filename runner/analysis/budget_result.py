"""The result of a comparison within a budget."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property

from runner.analysis.comparison_plots import draw_ladders, ring
from runner.analysis.comparison_setup import setup_section
from runner.analysis.plots.curves import LEADERS, runs_section
from runner.analysis.plots.drawing import TITLE, Plot, add_legend, panels
from runner.analysis.prose.runs import rate_is_for
from runner.analysis.report import Section, terminal_text
from runner.analysis.result import CHARTED_RUNS
from runner.analysis.scoreboard import Scoreboard, Spending
from runner.analysis.sentences import say
from runner.analysis.so_far_result import ScoreboardResult
from runner.analysis.styles import Style, styles_of
from runner.overrides import describe
from runner.records.files import as_json
from runner.study.study import Study
from runner.training.run import Run


class BudgetResult(ScoreboardResult):
    def __init__(
        self,
        study: Study,
        boards: Sequence[Scoreboard],
        runs: Sequence[Run],
        spending: Spending,
        errors: Mapping[str, str],
    ) -> None:
        """`errors` are those of the trials that failed, by name."""
        super().__init__(study, boards, runs, spending.spent)
        self.spending, self.errors = spending, errors

    @property
    def title(self) -> str:
        unit = "" if self.spending.most_seconds else " trainings"
        return f"Comparison of {len(self.board.entries)} candidates, within a budget of {self.spending.budget}{unit}"

    @property
    def outcome(self) -> str:
        return "failed" if self.errors else "completed"

    @property
    def comparable_runs(self) -> dict[str, list[Run]]:
        runs = [entry.tuning_run for entry in self.board.entries[:CHARTED_RUNS]]
        return {"": [run for run in runs if run and run.completed]}

    @cached_property
    def doubts(self) -> list[str]:
        doubts = list(super().doubts)
        if self.errors:
            name, error = next(iter(self.errors.items()))
            doubts += say("budget.failures", len(self.errors), name, error.strip().rpartition("\n")[2])
        return doubts

    @cached_property
    def styles(self) -> dict[str, Style]:
        return styles_of(entry.name for entry in self.board.entries)

    def text(self) -> str:
        return terminal_text(self._answer())

    def contents(self) -> list[Section]:
        found = self._answer()[:1]
        if len(self.boards) == 1:
            found += self._details(self.board)
        else:
            for number, each in enumerate(self.boards, 1):
                for section in [self._verdict(each), *self._details(each)]:
                    heading, name = f"{describe(each.condition)}: {section.heading.lower()}", f"{section.name}_{number}"
                    found.append(replace(section, heading=heading, name=name))
        method = Section("Method", say("budget.method", self.board, self.spending))
        return [*found, *self.pictures, *self.handover, method]

    def files(self) -> dict[str, bytes]:
        verdicts = [
            each.as_data() | {"sentences": self._verdict(each).said, "command": self._rerun(each)}
            for each in self.boards
        ]
        content = verdicts[-1] | {
            "baseline_scores": self.baseline,
            "budget": self.spending.budget,
            "spent": self.spent,
            "spent_on": self.spending.spent_on,
        }
        if self.board.condition:
            content |= {"conditions": verdicts, "summary": say("budget.conditions", self.boards)}
        return {"verdict.json": as_json(content)} | super().files() | self.paper_files()

    def _rerun(self, board: Scoreboard, *more: str) -> str:
        best = board.entries[0].best
        return self.study.command([*(best.trial.overrides if best else ()), *more])

    def _commands(self) -> dict[str, str]:
        """What to run next."""
        commands = {}
        if prospects := [prospect for each in self.boards for prospect in each.prospects]:
            commands["To raise the budget"] = self.study.extend_command(f"task.budget={prospects[0].budget}")
        commands["To train the leader"] = self._rerun(self.board)
        data = self.study.plan.trials[0].config["data"]
        if data.get("all_rows") is False and "count" not in data:
            commands["To train it on all the rows"] = self._rerun(self.board, "data.all_rows=true")
        return commands

    def _answer(self) -> list[Section]:
        """The verdict. Of several conditions, the advice for each, and then their verdicts."""
        if len(self.boards) == 1:
            first, others = self._verdict(self.board), []
        else:
            first = Section("Across the conditions", advice=say("budget.conditions", self.boards))
            others = [replace(self._verdict(each), heading=describe(each.condition)) for each in self.boards]
        best = self.board.entries[0].best
        caveats = [*first.caveats, *([rate_is_for(best.trial)] if best else ()), *say("budget.spent", self.spending)]
        return [replace(first, caveats=caveats, code=self._commands()), *others]

    def _verdict(self, board: Scoreboard) -> Section:
        return Section(
            "Verdict",
            advice=say("budget.advice", board),
            sentences=say("budget.evidence", board) + (self.baseline_lines if board is self.board else []),
            table=board.table(),
            caveats=say("budget.caveats", board),
            name="candidates",
        )

    def _details(self, board: Scoreboard) -> list[Section]:
        found = []
        if comparison := board.comparison:
            found += [comparison.standings.differences_section(self.styles), comparison.standings.pairs_section()]
        rates = _rates_figure(board, self.styles)
        found.append(Section("Score against rate", say("budget.rates_caption"), figure=rates, name="rates"))
        tested = {entry.name: entry.completed for entry in board.entries[:LEADERS] if entry.completed}
        found += runs_section(tested, self.styles, self.runs[0].trial.running_metric.val, {}) if tested else []
        return [
            *found,
            setup_section({each.name: each.best.trial for each in board.entries if each.best}, board.metric),
        ]


def _rates_figure(board: Scoreboard, styles: Mapping[str, Style]) -> Plot:
    lengths = {
        "Short runs": {entry.name: entry.short for entry in board.entries},
        "Full runs": {entry.name: entry.full for entry in board.entries},
    }
    lengths = {title: ladders for title, ladders in lengths.items() if any(ladders.values())}
    figure, all_axes = panels(len(lengths), columns=1, height=2.3)
    for axes, (title, ladders) in zip(all_axes, lengths.items(), strict=True):
        draw_ladders(axes, ladders, styles, board.metric)
        axes.set_title(title, loc="right", **TITLE)
    for entry in board.entries:
        if entry.best:
            ring(all_axes[-1], entry.best, styles[entry.name])
    add_legend(figure, {entry.name: styles[entry.name] for entry in board.entries})
    return figure
