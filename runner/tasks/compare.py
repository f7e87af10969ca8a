"""Says which candidate is best, and whether the difference is real: tune, retest on fresh seeds, judge."""

import collections
import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from runner.analysis.comparison import Candidate, Comparison
from runner.analysis.comparison_result import ComparisonResult
from runner.analysis.ranking import shared_metric
from runner.overrides import flatten
from runner.settings import Count, InputError, NonNegative, Positive, SettingError
from runner.study.study import Study
from runner.tasks.base import Compose, Task
from runner.tasks.tuning import WIDEN_BY, WIDENINGS, Ladder, score, tune
from runner.training.checks import check
from runner.training.trial import Trial

DEFAULT_SCHEDULES = ("constant", "linear", "cosine")
MAX_TRIALS = 100_000


@dataclass(frozen=True, kw_only=True)
class Compare(Task):
    schedules: tuple[str, ...] = ()
    optimizers: tuple[str, ...] = ()
    candidates: Mapping[str, Any] | None = None
    seeds: Count = 10
    tuning_seeds: Count = 2
    rates: Count = 7
    rate_factor: Positive = 2.0
    margin: NonNegative | None = None

    def check(self) -> None:
        if self.seeds < 2:
            raise SettingError("seeds", self.seeds, "at least 2, to give an interval")
        if not 3 <= self.rates <= 100:
            raise SettingError("rates", self.rates, "from 3 to 100")
        if not 1.05 <= self.rate_factor <= 100:
            raise SettingError("rate_factor", self.rate_factor, "from 1.05 to 100")

    @property
    def first_rungs(self) -> range:
        return range(-(self.rates // 2), self.rates - self.rates // 2)

    def plan(self, trial: Trial, compose: Compose) -> list[Trial]:
        """Each candidate at every rate that tuning could reach."""
        named = list(self._named())
        if len(named) < 2 or len(dict(named)) < len(named):
            raise InputError(f"a comparison needs two or more candidates, each once; got {[name for name, _ in named]}")
        reach, planned = WIDENINGS * WIDEN_BY, []
        if (trials := len(named) * ((self.rates + reach) * self.tuning_seeds + self.seeds)) > MAX_TRIALS:
            raise InputError(f"this comparison could take {trials:,} trials, past the limit of {MAX_TRIALS:,}")
        for name, values in named:
            default = check(compose(values)).optimizer.lr
            others = {key: value for key, value in values.items() if key != "schedule.max_lr"}
            for rung in range(self.first_rungs.start - reach, self.first_rungs.stop + reach):
                rate = f"{default * self.rate_factor**rung:.4g}"
                try:
                    trial = check(compose(others | {"optimizer.lr": float(rate)}))
                except InputError as error:  # such as a fixed base_lr above this peak
                    if rung in self.first_rungs:
                        raise InputError(f"{error}\nin the candidate {name}, at a rate that tuning tries") from None
                    continue
                settings = {"candidate": name, "optimizer.lr": rate}
                planned.append(trial.but(settings=settings, tags={"candidate": name, "rung": str(rung)}))
        if len({trial.ranking_key for trial in planned}) > 1:
            raise InputError("candidates must share the kind of model, the data, its split and the metric")
        return planned

    def run(self, study: Study) -> ComparisonResult:
        by_name = collections.defaultdict[str, dict[int, Trial]](dict)
        for trial in study.plan.trials:
            by_name[trial.tags["candidate"]][int(trial.tags["rung"])] = trial
        metric = shared_metric([trials[0] for trials in by_name.values()])
        ladders = {name: Ladder(trials, metric) for name, trials in by_name.items()}
        tune(study, list(ladders.values()), self.first_rungs, self.tuning_seeds)
        return ComparisonResult(study, Comparison(list(self._retest(study, ladders)), metric, self.margin))

    def _retest(self, study: Study, ladders: Mapping[str, Ladder]) -> Iterator[Candidate]:
        bases = [ladder.trials[ladder.best] for ladder in ladders.values()]
        fresh = range(self.tuning_seeds, self.tuning_seeds + self.seeds)
        runs = study.require([t.seeded(t.seed + offset, phase="final") for t in bases for offset in fresh], "Retesting")
        for index, (name, ladder) in enumerate(ladders.items()):
            own = runs[index * self.seeds : (index + 1) * self.seeds]
            scores = np.array([score(run, ladder.metric.test) for run in own])
            tuning = {ladder.rate(rung): ladder.scores[rung] for rung in sorted(ladder.scores)}
            yield Candidate(name, ladder.rate(ladder.best), ladder.is_at_edge, tuning, own, scores)

    def _named(self) -> Iterator[tuple[str, dict[str, Any]]]:
        schedules = self.schedules or (() if self.optimizers or self.candidates else DEFAULT_SCHEDULES)
        groups = {group: names for group, names in (("schedule", schedules), ("optimizer", self.optimizers)) if names}
        for choices in itertools.product(*groups.values()) if groups else ():
            yield "+".join(choices), dict(zip(groups, choices, strict=True))
        for name, values in (self.candidates or {}).items():
            if not isinstance(values, Mapping):
                raise SettingError(f"task.candidates.{name}", values, "overrides such as {optimizer.momentum: 0.5}")
            yield str(name), flatten(values)
