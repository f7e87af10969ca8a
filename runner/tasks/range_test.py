"""Smith's rate range test: a few short runs whose rate rises geometrically."""

from dataclasses import dataclass

from runner.analysis.range_result import RangeResult
from runner.comparison.planning import Compose
from runner.settings import Count, InputError, Positive, SettingError
from runner.study.active import ActiveStudy
from runner.tasks.base import Task
from runner.training.trainers import check
from runner.training.trial import Trial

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

    def plan(self, trial: Trial, compose: Compose) -> list[Trial]:
        trial = check(compose({}))
        usual = trial.optimizer.lr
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
            "train": trial.config["train"] | {"steps": self.steps, "eval_every": max(self.steps // EVALUATIONS, 1)},
        }
        choices = trial.choices | {"schedule": "exponential", "momentum": "constant"}
        ramped = Trial(trial.config | ramp, choices, trial.overrides, {"task": "range_test"}, tuning=True)
        return [ramped.seeded(trial.seed + offset, phase="range_test") for offset in range(self.seeds)]

    def run(self, study: ActiveStudy) -> RangeResult:
        return RangeResult(study, study.answered(study.run(study.plan.trials, "Raising the rate")))
