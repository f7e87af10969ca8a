"""What a comparison would train."""

from collections.abc import Mapping, Sequence

from runner.analysis.report import Section
from runner.analysis.result import Result
from runner.analysis.tables import DataFrame, Table, frame
from runner.study.study import Study


class DryRunResult(Result):
    has_report = False
    title = "Plan"

    def __init__(self, study: Study, candidates: Sequence[Mapping[str, object]], sentences: Sequence[str]) -> None:
        super().__init__(study, [])
        self.candidates, self.sentences, self.spent = candidates, [*sentences, "Nothing was trained."], 0

    @property
    def table(self) -> DataFrame:
        return frame(self.candidates)

    def contents(self) -> list[Section]:
        return [Section("Plan", self.sentences, Table.of(self.candidates))]
