"""The standings of a comparison that is running, or was stopped."""

from collections.abc import Sequence

from runner.analysis.report import Section, terminal_text
from runner.analysis.result import Result
from runner.analysis.scoreboard import Scoreboard, Spending
from runner.analysis.sentences import say
from runner.analysis.tables import DataFrame, frame
from runner.overrides import describe
from runner.study.study import Study
from runner.training.run import Run


class ScoreboardResult(Result):
    """With several conditions, the last one gives the leader, the model and the schedule."""

    overall = None  # its conditions may test different candidates

    def __init__(self, study: Study, boards: Sequence[Scoreboard], runs: Sequence[Run], spent: float) -> None:
        super().__init__(study, runs)
        self.boards, self.board, self.spent = boards, boards[-1], spent

    @property
    def leader(self) -> str | None:
        return self.board.leader.name if self.board.leader else None

    @property
    def leading_runs(self) -> Sequence[Run]:
        first = self.board.entries[0]
        return first.completed or [run for run in [first.tuning_run] if run and run.completed]

    @property
    def ranked_by(self) -> str:
        return self.board.metric.judged if self.board.comparison else self.board.metric.val

    @property
    def table(self) -> DataFrame:
        return frame(each.condition | row for each in self.boards for row in each.table().rows)

    @property
    def pairs(self) -> DataFrame:
        return frame(each.condition | row for each in self.boards for row in each.pair_rows())


class SoFarResult(ScoreboardResult):
    opening = None
    title = "Standings so far"

    def __init__(
        self, study: Study, boards: Sequence[Scoreboard], runs: Sequence[Run], spending: Spending | float
    ) -> None:
        """Without a budget, `spending` is the number of trainings."""
        self.spending = spending if isinstance(spending, Spending) else None
        super().__init__(study, boards, runs, spending.spent if isinstance(spending, Spending) else spending)

    @property
    def outcome(self) -> str:
        return "interrupted"

    def line(self) -> str:
        """For the terminal, while the comparison runs."""
        return " ".join(say("budget.line", self))

    def text(self) -> str:
        return terminal_text(self.contents()).lstrip()

    def contents(self) -> list[Section]:
        found = [Section("Unfinished", advice=say("budget.unfinished", self))]
        for each in self.boards:
            found.append(Section(describe(each.condition) or "Standings", say("budget.so_far", each), each.table()))
        return found

    def files(self) -> dict[str, bytes]:
        return {}
