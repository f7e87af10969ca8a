"""The result of a preview: schedules, without training."""

from functools import cached_property
from typing import ClassVar

import numpy as np

from runner.analysis.plots import schedules_figure
from runner.analysis.report import Section
from runner.analysis.result import Result
from runner.analysis.tables import DataFrame, as_csv, frame
from runner.schedules import Momentum
from runner.schedules.rates import Rates
from runner.settings import Array
from runner.training.trial import Trial

MOST_PANELS = 48


class PreviewResult(Result):
    opening: ClassVar[tuple[str, str]] = "Plot", "schedule.png"
    title = "Preview"

    @cached_property
    def schedule(self) -> Rates:
        return Rates(self._curves[0][1]["lr"], self._curves[0][0].momenta())

    @property
    def table(self) -> DataFrame:
        rates = ((trial.name, curves["lr"]) for trial, curves in self._curves)
        return frame({"name": name, "steps": len(lr), "lowest": lr.min(), "peak": lr.max()} for name, lr in rates)

    def text(self) -> str:
        return "\n".join(
            f"{trial.name}: {len(curves['lr']):,} steps, with rates from {curves['lr'].min():.4g} to "
            f"{curves['lr'].max():.4g}{', until validation scores lower it' * trial.schedule.reads_scores}"
            for trial, curves in self._curves
        )

    def findings(self) -> list[Section]:
        figure = schedules_figure([(trial.name, curves) for trial, curves in self._curves[:MOST_PANELS]])
        return [Section("Schedules", self.text().splitlines(), None, figure, "schedule")]

    def files(self) -> dict[str, bytes]:
        """A sweep gets a CSV file for each job, and one picture of them all."""
        files = self.images("schedule")
        for number, (trial, curves) in enumerate(self._curves):
            steps = np.arange(len(curves["lr"]))
            table = frame({"step": steps, "epoch": steps // trial.horizon.steps_per_epoch} | curves)
            files[f"{number}/" * self.study.plan.is_sweep + "schedule.csv"] = as_csv(table)
        return files

    @cached_property
    def _curves(self) -> list[tuple[Trial, dict[str, Array]]]:
        return [
            (trial, {"lr": trial.rates()} | ({} if type(trial.momentum) is Momentum else {"momentum": trial.momenta()}))
            for trial in self.study.plan.trials
        ]
