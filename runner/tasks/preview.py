"""Shows a schedule without training."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from runner.analysis import plots
from runner.analysis.table import Table
from runner.schedules import Momentum
from runner.tasks.base import Task
from runner.tasks.study import Study

MOST_PANELS = 48


@dataclass(frozen=True, kw_only=True)
class Preview(Task):
    """Writes schedule.csv and schedule.png. A sweep gets a CSV file for each job, and one picture of them all."""

    can_sweep: ClassVar[bool] = True

    def run(self, study: Study) -> None:
        schedules = []
        for run in study.prepare(study.plan.jobs, 0 if study.plan.is_sweep else None):
            trial, rates = run.trial, run.trial.rates()
            steps = np.arange(len(rates))
            rows = zip(steps.tolist(), (steps // trial.horizon.steps_per_epoch).tolist(), rates.tolist(), strict=True)
            run.folder.path.mkdir(parents=True, exist_ok=True)
            Table(["step", "epoch", "lr"], list(rows)).write_csv(run.folder.path / "schedule.csv")
            moves = type(trial.momentum) is not Momentum
            schedules.append((run.job.name, {"lr": rates} | ({"momentum": trial.momenta()} if moves else {})))
            note = ", until validation scores lower it" if trial.schedule.reads_scores else ""
            print(f"{run.job.name}: {len(rates):,} steps, with rates from {rates.min():.4g} to {rates.max():.4g}{note}")
        (study.root / "schedule.png").write_bytes(plots.png(plots.schedules_figure(schedules[:MOST_PANELS])))
        print(f"Plot: {study.path('schedule.png')}")
