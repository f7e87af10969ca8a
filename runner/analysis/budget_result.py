"""The result of a comparison within a budget."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
from matplotlib.figure import Figure

from runner.analysis.comparison_setup import setup_section
from runner.analysis.plots import LEGEND, TITLE, Style, log_scale, panels, plain, styles_of
from runner.analysis.report import Section
from runner.analysis.result import CHARTED_RUNS
from runner.analysis.scoreboard import Scoreboard, Spending
from runner.analysis.sentences import say
from runner.analysis.so_far_result import ScoreboardResult
from runner.analysis.sweep_plots import LEADERS, curves_figure, focus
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
        return f"Comparison of {len(self.board.entries)} candidates, within a budget of {self.spending.budget}"

    @property
    def outcome(self) -> str:
        return "failed" if self.errors else "completed"

    @property
    def comparable_runs(self) -> Sequence[Run]:
        runs = [entry.tuning_run for entry in self.board.entries[:CHARTED_RUNS]]
        return [run for run in runs if run and run.completed]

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

    def headline(self) -> str:
        if len(self.boards) > 1:
            return " ".join(say("budget.conditions", self.boards))
        return " ".join(say("budget.advice", self.board))

    def text(self) -> str:
        lines = self.board_lines("budget.answer")
        if len(self.boards) > 1:
            lines += ["", *say("budget.conditions", self.boards)]
        commands = [f"{caption}: {text}" for caption, text in self._commands(self.board).items()]
        return "\n".join([*lines, *say("budget.spent", self.spending), *self.baseline_lines, "", *commands])

    def findings(self) -> list[Section]:
        found = [Section("Across the conditions", say("budget.conditions", self.boards))] if self.boards[1:] else []
        for number, each in enumerate(self.boards, 1):
            for section in self._sections(each):
                if len(self.boards) > 1:
                    heading, name = f"{describe(each.condition)}: {section.heading.lower()}", f"{section.name}_{number}"
                    section = replace(section, heading=heading, name=name)
                found.append(section)
        spent = Section("What was spent", say("budget.spent", self.spending))
        method = Section("Method", say("budget.method", self.board, self.spending))
        return [*found, spent, *self.pictures, *self.handover, method]

    def files(self) -> dict[str, bytes]:
        verdicts = [
            each.as_data() | {"sentences": say("budget.answer", each), "command": self._rerun(each)}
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

    def _commands(self, board: Scoreboard) -> dict[str, str]:
        commands = {"To train the leader": self._rerun(board)}
        data = self.study.plan.trials[0].config["data"]
        if data.get("all_rows") is False and "count" not in data:
            commands["To train it on all the rows"] = self._rerun(board, "data.all_rows=true")
        if prospects := [prospect for each in self.boards for prospect in each.prospects]:
            commands["To raise the budget"] = self.study.extend_command(f"task.budget={prospects[0].budget}")
        return commands

    def _sections(self, board: Scoreboard) -> list[Section]:
        sentences = say("budget.answer", board) + (self.baseline_lines if board is self.board else [])
        found = [Section("Verdict", sentences, board.table(), name="candidates", code=self._commands(board))]
        if comparison := board.comparison:
            found += [comparison.standings.differences_section(self.styles), comparison.standings.pairs_section()]
        found.append(setup_section({each.name: each.best.trial for each in board.entries if each.best}, board.metric))
        rates = _rates_figure(board, self.styles)
        found.append(Section("Score against rate", say("budget.rates_caption"), figure=rates, name="rates"))
        if tested := {entry.name: entry.completed for entry in board.entries[:LEADERS] if entry.completed}:
            curves = curves_figure(tested, self.styles)
            found.append(Section("Curves", say("runs.curves_caption"), figure=curves, name="curves"))
        return found


def _rates_figure(board: Scoreboard, styles: Mapping[str, Style]) -> Figure:
    lengths = {
        "Short runs": [entry.short for entry in board.entries],
        "Full runs": [entry.full for entry in board.entries],
    }
    lengths = {title: ladders for title, ladders in lengths.items() if any(ladders)}
    figure, all_axes = panels(len(lengths), columns=2, height=4, sharex=True)
    for axes, (title, ladders) in zip(all_axes, lengths.items(), strict=True):
        for index, (entry, ladder) in enumerate(zip(board.entries, ladders, strict=True)):
            color, line = styles[entry.name]
            label = plain(entry.name, 40) if axes is all_axes[-1] else None
            rates, scores = [each.rate for each in ladder], [each.score for each in ladder]
            axes.plot(rates, scores, marker=".", color=color, linestyle=line, label=label)
            diverged = [each.rate for each in ladder if each.diverged]
            heights = np.full(len(diverged), 0.97 - 0.035 * (index % 10))
            axes.plot(diverged, heights, "x", color=color, transform=axes.get_xaxis_transform())
            if entry.best and axes is all_axes[-1]:
                axes.plot(entry.best.rate, entry.best.score, "o", color=color, markersize=9, fillstyle="none")
        axes.set(xlabel="peak rate", ylabel=plain(board.metric.val))
        axes.set_title(title, **TITLE)
        log_scale(axes, "x")
        if steady := [each.score for ladder in ladders for each in ladder if not each.diverged]:
            focus(axes, steady, board.metric)
    figure.legend(loc="outside right upper", **LEGEND)
    return figure
