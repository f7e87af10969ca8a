"""What `compare` and `tune` share: a budget, a method, and a plan that is said before anything trains."""

import collections
import math
from abc import ABC
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

from runner.analysis.comparisons.result import ComparisonResult
from runner.analysis.dry_run_result import DryRunResult
from runner.comparison import outlook
from runner.comparison.budget import Budget
from runner.comparison.driver import Driver
from runner.comparison.space import Space
from runner.methods.budget import Budgeted
from runner.methods.history import Method
from runner.settings import Count, InputError, Limit, NonNegative, SettingError
from runner.statistics.power import MOST_REPLICATES
from runner.study.active import ActiveStudy
from runner.study.study import Study
from runner.tasks.base import Task
from runner.training.trial import Trial

MOST_SETTINGS, MOST_KEYS = 1000, 8  # combinations of choices; keys that are tuned beside the rate
RATE_DOUBLINGS = 10  # to each side of a config's own rate, which a search within a budget may reach


@dataclass(frozen=True, kw_only=True)
class Comparing(Task, ABC):
    """conf/task/compare.yaml explains each field."""

    seeds: Count | None = None
    margin: NonNegative | None = None
    budget: int | float | str | None = None
    short: Annotated[float, Limit("a share above 0 and up to 0.5", lambda x: 0 < x <= 0.5)] | None = 0.111111
    dry_run: bool = False

    def check(self) -> None:
        if not 2 <= (self.seeds or 2) <= 10 * MOST_REPLICATES:
            raise SettingError("seeds", self.seeds, f"from 2, to give an interval, to {10 * MOST_REPLICATES:,}")
        Budget.of(self.budget)

    @property
    def trains(self) -> bool:
        return not self.dry_run

    def method(self, planned: Sequence[Trial]) -> Method:
        return self._budgeted

    def rates_from(self, start: float) -> list[float]:
        """Rates that tuning could reach, from the lowest to the highest."""
        return [start * 2.0**doublings for doublings in range(-RATE_DOUBLINGS, RATE_DOUBLINGS + 1)]

    def outlook(self, planned: Sequence[Trial]) -> outlook.Outlook:
        return outlook.of_budget(self._budgeted, planned, self.budget or 0)

    def require_enough(self, planned: Sequence[Trial]) -> None:
        if (least := self.outlook(planned).least) > Budget.of(self.budget).trainings:
            raise InputError(
                f"task.budget={self.budget} is too small for a fair answer, which trains every candidate in full and "
                f"tunes the best. The least that would do is task.budget={math.ceil(least)}"
            )

    def preview(self, study: Study) -> DryRunResult | None:
        if not self.dry_run:
            return None
        groups = collections.defaultdict[tuple[tuple[str, str], ...], list[Trial]](list)
        for trial in study.plan.trials:
            groups[*Space.of(trial).labels.items(), ("candidate", trial.tags["candidate"])].append(trial)
        rows = [{**dict(names), "settings": len(own), "first lr": own[0].optimizer.lr} for names, own in groups.items()]
        return DryRunResult(study, rows, self.outlook(study.plan.trials).sentences)

    def run(self, study: ActiveStudy) -> ComparisonResult:
        planned = study.plan.trials
        return Driver(study, self.method(planned), Budget.of(self.budget), self.outlook(planned)).run()

    @property
    def _budgeted(self) -> Budgeted:
        return Budgeted(self.seeds or MOST_REPLICATES)
