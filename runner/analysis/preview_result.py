"""The result of a preview: schedules, without training."""

from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from runner.analysis.report import Section
from runner.analysis.result import Result
from runner.analysis.tables import DataFrame, Table, frame
from runner.overrides import brief
from runner.schedules.rates import Rates
from runner.settings import Array
from runner.study.study import Study
from runner.training.trial import Trial

MOST_PANELS = 48


class Previewed(NamedTuple):
    trial: Trial
    file: str  # of the columns, within the study's folder
    columns: dict[str, Array]  # step, epoch, lr and, if it is scheduled, momentum


class PreviewResult(Result):
    title = "Preview"

    def __init__(self, study: Study, columns_of: Callable[[Trial, Path], dict[str, Array]]) -> None:
        """`columns_of` is given each trial, and the place of its file."""
        super().__init__(study, [])
        self.previews = []
        for number, trial in enumerate(study.plan.trials):
            file = f"{number}/schedule.csv" if study.plan.is_sweep else "schedule.csv"
            self.previews.append(Previewed(trial, file, columns_of(trial, study.root / file)))

    @cached_property
    def schedule(self) -> Rates:
        first = self.previews[0]
        rates = first.columns["lr"]
        constant = np.full(len(rates), float(first.trial.config["optimizer"].get("momentum", 0)))
        return Rates(rates, first.columns.get("momentum", constant))

    @property
    def table(self) -> DataFrame:
        rates = ((each.trial.name, each.columns["lr"]) for each in self.previews)
        return frame({"name": name, "steps": len(lr), "lowest": lr.min(), "peak": lr.max()} for name, lr in rates)

    def text(self) -> str:
        return "\n".join(map(_sentence, self.previews))

    def contents(self) -> list[Section]:
        from runner.analysis.plots.runs import schedules_figure

        drawn = self.previews[:MOST_PANELS]
        figure = schedules_figure([(brief(each.trial.settings), each.columns) for each in drawn])
        return [Section("Schedules", self.text().splitlines(), None, figure, "schedule")]

    def files(self) -> dict[str, bytes]:
        """A sweep gets a CSV file for each job, and one picture of them all."""
        tables = {each.file: {key: own.tolist() for key, own in each.columns.items()} for each in self.previews}
        return self.images("schedule") | {file: Table(columns).csv() for file, columns in tables.items()}


def _sentence(preview: Previewed) -> str:
    rates = preview.columns["lr"]
    text = f"{preview.trial.name}: {len(rates):,} steps, with rates from {rates.min():.4g} to {rates.max():.4g}"
    if "runner.schedules.Plateau" in str(preview.trial.config["schedule"]):  # perhaps as a part of a sequence
        return f"{text}, until validation scores lower it"
    return text
