"""Smith's rate range test: a few short runs whose rate rises geometrically."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from runner.analysis.plots import png
from runner.analysis.rate_range import RateRange, find_range, range_figure
from runner.models.base import sign
from runner.records.files import write_json
from runner.records.plan import Job
from runner.settings import Array, Count, InputError, Positive, SettingError
from runner.tasks.base import Compose, Task
from runner.tasks.study import Study
from runner.training.prepare import build_trial
from runner.training.run import Run

EVALUATIONS = 60
SPAN = 1000  # the rates reach this factor to each side of optimizer.lr, unless set


@dataclass(frozen=True, kw_only=True)
class RangeTest(Task):
    seeds: Count = 5
    steps: Count = 300
    min_lr: Positive | None = None
    max_lr: Positive | None = None

    def check(self) -> None:
        if self.steps < 20:
            raise SettingError("steps", self.steps, "at least 20")
        if self.seeds > 1000:
            raise SettingError("seeds", self.seeds, "at most 1000")

    def plan(self, job: Job, compose: Compose) -> list[Job]:
        job = compose([])
        usual = build_trial(job).optimizer.lr
        low, high = self.min_lr or usual / SPAN, self.max_lr or usual * SPAN
        if low >= high:
            raise InputError(f"task.min_lr must be below task.max_lr, got {low:g} and {high:g}")
        ramp = {
            "schedule": {
                "_target_": "runner.schedules.Geometric",
                "max_lr": low,
                "gamma": (high / low) ** (1 / (self.steps - 1)),
            },
            "momentum": {"_target_": "runner.schedules.Momentum"},
            "train": job.config["train"] | {"steps": self.steps, "eval_every": max(self.steps // EVALUATIONS, 1)},
        }
        choices = job.choices | {"schedule": "exponential", "momentum": "constant"}
        job = replace(job, config=job.config | ramp, choices=choices, settings={"task": "range_test"})
        return [job.seeded(job.config["seed"] + offset, phase="range_test") for offset in range(self.seeds)]

    def run(self, study: Study) -> None:
        runs = study.prepare(study.plan.jobs)
        for ended in study.train(runs, "Raising the rate"):
            if ended.result.outcome == "failed":
                print(f"{ended.result.error}{ended.run.job.name} failed, so there is no answer", file=sys.stderr)
                return
        metric, (rates, losses) = runs[0].trial.running_metric, losses_by_rate(runs)
        found = find_range(rates, losses)
        (study.root / "range_test.png").write_bytes(png(range_figure(rates, losses, found, metric, sign(metric))))
        if isinstance(found, RateRange):
            stale = ("seed=", "optimizer.lr=", "schedule.max_lr=")
            overrides = [text for text in runs[0].job.overrides if not text.lstrip("+").startswith(stale)]
            command = study.command([*overrides, f"optimizer.lr={found.suggested:.2g}"])
            write_json(study.root / "range_test.json", found._asdict() | {"command": command})
            print(f"Rates from {found.low:.2g} to {found.high:.2g} train well. As a peak, try {found.suggested:.2g}:")
            print(f"  {command}")
        else:
            write_json(study.root / "range_test.json", dict.fromkeys(RateRange._fields) | {"reason": found})
            print(f"There is no clear answer: {found}.")
        study.attach(runs[0], ["range_test.png", "range_test.json"])
        print(f"Plot: {study.path('range_test.png')}")


def losses_by_rate(runs: Sequence[Run]) -> tuple[Array, Array]:
    """The rate at each evaluation, and each run's scores there: lower is better, and infinite once it has diverged."""
    trial = runs[0].trial
    metric, rates = trial.running_metric, trial.rates()[trial.eval_every - 1 :: trial.eval_every]
    losses = np.full((len(runs), len(rates)), np.inf)
    for row, run in zip(losses, runs, strict=True):
        scores = sign(metric) * run.folder.points.curve(metric)[1][: len(row)]
        row[: len(scores)] = np.where(np.isfinite(scores), scores, np.inf)
    return rates, losses
