"""Says which candidate is best, and whether the difference is real: tune, retest on fresh seeds, judge."""

import collections
import itertools
import json
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from runner.analysis.comparison import Candidate, Comparison
from runner.analysis.comparison_report import sections
from runner.analysis.ranking import on_test, shared_metric
from runner.analysis.report import write_report
from runner.records.files import write_json
from runner.records.plan import Job, flatten
from runner.settings import Count, InputError, NonNegative, Positive, SettingError
from runner.tasks.base import Compose, Task
from runner.tasks.study import Study
from runner.tasks.train import warn_of_poor_estimates
from runner.tasks.tuning import WIDEN_BY, WIDENINGS, Ladder, TrialFailed, score, tune
from runner.training.prepare import build_trial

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

    def plan(self, job: Job, compose: Compose) -> list[Job]:
        """Each candidate at every rate that tuning could reach."""
        named = list(self._named())
        if len(named) < 2 or len(dict(named)) < len(named):
            raise InputError(f"a comparison needs two or more candidates, each once; got {[name for name, _ in named]}")
        reach, jobs = WIDENINGS * WIDEN_BY, []
        if (trials := len(named) * ((self.rates + reach) * self.tuning_seeds + self.seeds)) > MAX_TRIALS:
            raise InputError(f"this comparison could take {trials:,} trials, past the limit of {MAX_TRIALS:,}")
        for name, overrides in named:
            default = build_trial(compose(overrides)).optimizer.lr
            others = [text for text in overrides if not text.startswith(("optimizer.lr=", "schedule.max_lr="))]
            for rung in range(self.first_rungs.start - reach, self.first_rungs.stop + reach):
                rate = f"{default * self.rate_factor**rung:.4g}"
                job = compose([*others, f"optimizer.lr={rate}"])
                try:
                    build_trial(job)
                except InputError as error:  # such as a fixed base_lr above this peak
                    if rung in self.first_rungs:
                        raise InputError(f"{error}\nin the candidate {name}, at a rate that tuning tries") from None
                    continue
                settings = {"candidate": name, "optimizer.lr": rate}
                jobs.append(replace(job, settings=settings, tags={"candidate": name, "rung": str(rung)}))
        return jobs

    def run(self, study: Study) -> None:
        by_name = collections.defaultdict[str, dict[int, Job]](dict)
        for job in study.plan.jobs:
            by_name[job.tags["candidate"]][int(job.tags["rung"])] = job
        defaults = [study.prepare([jobs[0]])[0] for jobs in by_name.values()]
        if len({run.ranking_key for run in defaults}) > 1:
            raise InputError("candidates must share the kind of model, the data, its split and the metric")
        ladders = {name: Ladder(jobs, shared_metric(defaults)) for name, jobs in by_name.items()}
        try:
            used = tune(study, list(ladders.values()), self.first_rungs, self.tuning_seeds)
            candidates = list(self._retest(study, ladders, used))
        except TrialFailed as failure:
            print(failure, file=sys.stderr)
            return
        comparison = Comparison(candidates, shared_metric(defaults), self.margin)
        winner = comparison.candidates[0].trials[0].run
        command = study.command(winner.job.overrides)
        write_json(study.root / "verdict.json", comparison.as_data() | {"command": command})
        write_report(
            study.root / "report.html", f"Comparison of {len(candidates)} candidates", sections(comparison, command)
        )
        study.attach(winner, ["report.html", "verdict.json"])
        print("", comparison.table().text(), "", *comparison.sentences(), sep="\n")
        print(f"\nTo rerun the leader: {command}\nReport: {study.path('report.html')}")

    def _retest(self, study: Study, ladders: Mapping[str, Ladder], first: int) -> Iterator[Candidate]:
        bases = [ladder.jobs[ladder.best] for ladder in ladders.values()]
        fresh = range(self.tuning_seeds, self.tuning_seeds + self.seeds)
        jobs = [job.seeded(job.config["seed"] + offset, phase="final") for job in bases for offset in fresh]
        trials = study.train(study.prepare(jobs, first), "Retesting")
        warn_of_poor_estimates(trials)
        for index, (name, ladder) in enumerate(ladders.items()):
            own = trials[index * self.seeds : (index + 1) * self.seeds]
            scores = np.array([score(ended, on_test(ladder.metric)) for ended in own])
            tuning = {ladder.rate(rung): ladder.scores[rung] for rung in sorted(ladder.scores)}
            yield Candidate(name, ladder.rate(ladder.best), ladder.is_at_edge, tuning, own, scores)

    def _named(self) -> Iterator[tuple[str, list[str]]]:
        schedules = self.schedules or (() if self.optimizers or self.candidates else DEFAULT_SCHEDULES)
        groups = {group: names for group, names in (("schedule", schedules), ("optimizer", self.optimizers)) if names}
        for choices in itertools.product(*groups.values()) if groups else ():
            yield "+".join(choices), [f"{group}={choice}" for group, choice in zip(groups, choices, strict=True)]
        for name, overrides in (self.candidates or {}).items():
            if not isinstance(overrides, Mapping):
                raise SettingError(f"task.candidates.{name}", overrides, "overrides such as {optimizer.momentum: 0.5}")
            yield str(name), [f"{key}={_as_typed(value)}" for key, value in flatten(overrides).items()]


def _as_typed(value: object) -> str:
    is_word = isinstance(value, str) and value.isascii() and value.replace(".", "_").isidentifier()
    return str(value) if is_word else json.dumps(value, separators=(",", ":"), ensure_ascii=False)
