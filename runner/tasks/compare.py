"""Says which candidate is best, and whether that will hold on new data."""

import contextlib
import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from runner.analysis.budget_result import BudgetResult
from runner.analysis.comparison_result import ComparisonResult
from runner.analysis.dry_run_result import DryRunResult
from runner.analysis.sentences import listed
from runner.analysis.so_far_result import SoFarResult
from runner.overrides import PEAK_KEYS, flatten
from runner.settings import Count, InputError, NonNegative, Positive, SettingError, TrialFailed, suggest
from runner.statistics.looks import PLANNED
from runner.statistics.power import MOST_REPLICATES
from runner.study.active import ActiveStudy
from runner.study.study import Study, Unfinished
from runner.tasks import looks, planning
from runner.tasks.base import Compose, Task
from runner.tasks.budget.account import Account
from runner.tasks.budget.condition import ConditionSearch
from runner.tasks.budget.final import Final
from runner.tasks.budget.lengths import with_lengths
from runner.tasks.budget.limits import Budget
from runner.tasks.budget.outlook import outlook, require_fair
from runner.tasks.budget.spending import Spender
from runner.tasks.looks import SequentialComparison
from runner.tasks.so_far import so_far
from runner.tasks.tuning import CLIMB_WIDTH, Arm, Tuner
from runner.training.trainers import trainer_of
from runner.training.trial import Trial

DEFAULT_SCHEDULES = ("constant", "linear", "cosine")
REACH = 9  # rungs past the first window, to each side
MAX_TRIALS, MAX_LADDERS = 100_000, 1000


@dataclass(frozen=True, kw_only=True)
class Compare(Task):
    """conf/task/compare.yaml explains each field."""

    schedules: tuple[str, ...] = ()
    optimizers: tuple[str, ...] = ()
    candidates: Mapping[str, Any] | None = None
    cross: bool = False
    baseline: str | int | None = None
    tune: Mapping[str, Any] | None = None
    across: Mapping[str, Any] | None = None
    conditions: Mapping[str, Any] | None = None
    seeds: Count | None = None
    tuning_seeds: Count = 1
    rates: Count = 7
    rate_factor: Positive = 2.0
    search: Literal["grid", "climb"] | None = None
    margin: NonNegative | None = None
    budget: int | float | str | None = None
    dry_run: bool = False

    def check(self) -> None:
        if not 2 <= (self.seeds or 2) <= 10 * MOST_REPLICATES:
            raise SettingError("seeds", self.seeds, f"from 2, to give an interval, to {10 * MOST_REPLICATES:,}")
        if not 3 <= self.rates <= 100:
            raise SettingError("rates", self.rates, "from 3 to 100")
        if not 1.05 <= self.rate_factor <= 100:
            raise SettingError("rate_factor", self.rate_factor, "from 1.05 to 100")
        if self.budget is not None:
            self._check_budget()
        for name, given in (self.conditions or {}).items():
            if not isinstance(given, Mapping):
                raise SettingError(f"conditions.{name}", given, "overrides such as {data.path: a.csv, data.target: y}")
        for name in ("tune", "across"):
            for key, values in flatten(getattr(self, name) or {}).items():
                if not isinstance(values, list | tuple) or not 0 < len(set(map(repr, values))) == len(values):
                    raise SettingError(f"{name}.{key}", values, "a list of one or more different values")
                if name == "tune" and key in PEAK_KEYS:
                    raise SettingError("tune", key, "other settings than the rate, which is tuned over task.rates")

    def _check_budget(self) -> None:
        Budget.of(self.budget or 0)
        for key in ("search", "tuning_seeds"):
            if getattr(self, key) != getattr(Compare, key):
                raise SettingError(key, getattr(self, key), "left out with task.budget, which plans its own search")

    @property
    def trains(self) -> bool:
        return not self.dry_run

    @property
    def named(self) -> dict[str, dict[str, Any]]:
        """Each candidate's overrides."""
        named = list(self._named())
        if len(named) < 2 or len(dict(named)) < len(named):
            raise InputError(f"a comparison needs two or more candidates, each once; got {[name for name, _ in named]}")
        return dict(named)

    def plan(self, trial: Trial, compose: Compose) -> list[Trial]:
        planned = self.plan_for(list(self.named), compose)
        if self.budget is not None:
            require_fair(planning.arms(planned), self.budget)
        return planned

    def plan_for(self, names: Sequence[str], compose: Compose) -> list[Trial]:
        """These candidates at every setting that tuning could reach."""
        named, tune = self.named, flatten(self.tune or {})
        if self.baseline is not None and str(self.baseline) not in named:
            raise InputError(f"task.baseline={self.baseline} is no candidate. {suggest(str(self.baseline), named)}")
        count = len(named) * max(len(self.conditions or {}), 1)
        across = flatten(self.across or {})
        for values in (*across.values(), *tune.values()):
            count *= len(values)
        if count > MAX_LADDERS or (count * self.rates * (self.seeds or PLANNED[-1])) > MAX_TRIALS:
            raise InputError(
                f"this comparison could take {count * self.rates * (self.seeds or PLANNED[-1]):,} trials, of {count:,} "
                f"settings; the limits are {MAX_TRIALS:,} and {MAX_LADDERS:,}"
            )
        reach = self.rates // 2 + REACH
        factors = {rung: self.rate_factor**rung for rung in range(-reach, reach + 1)}
        settings = itertools.product(planning.conditions(self.conditions, across), names, planning.grid(tune))
        planned = [
            trial
            for condition, name, tuned in settings
            for trial in planning.ladder(compose, name, named[name], condition, tuned, factors)
        ]
        planning.arms(planned)  # which refuses candidates that cannot be compared
        return planned if self.budget is None else with_lengths(planned)

    def rehearse(self, study: Study) -> DryRunResult | None:
        if not self.dry_run:
            return None
        conditions = planning.arms(study.plan.trials)
        rows = [
            self._condition(arms)
            | {"candidate": arm.name, "settings": len(arm.ladders), "first lr": arm.usual.optimizer.lr}
            for arms in conditions
            for arm in arms
        ]
        if self.budget is not None:
            return DryRunResult(study, rows, outlook(conditions, self.budget))
        arms = [arm for each in conditions for arm in each]
        cost = self._outlook(arms, self.seeds or PLANNED[-1], self._tuner(study), may_stop=self.seeds is None)
        return DryRunResult(study, rows, [f"{cost}.", "To set a limit, add task.budget."])

    def run(self, study: Study) -> ComparisonResult | BudgetResult:
        if self.budget is None:
            return self._compare(study, self._sequentials(study))
        account = self._account(study, self.budget)
        if isinstance(study, ActiveStudy):
            if not account.journal.batches:
                study.foretell("\n".join(outlook(planning.arms(study.plan.trials), self.budget)), 0)
            Spender(study, account).spend()
        elif account.is_finished:
            account.replay()
        else:
            raise study.unfinished()
        return account.result()

    def standings(self, study: Study) -> SoFarResult | None:
        if self.budget is not None:
            return self._account(study, self.budget).so_far()
        sequentials = self._sequentials(study)
        with contextlib.suppress(Unfinished, TrialFailed):
            self._compare(study, sequentials)
        return so_far(study, sequentials)

    def _account(self, study: Study, budget: float | str) -> Account:
        conditions, searches = planning.arms(study.plan.trials), []
        for arms in conditions:
            final = Final(self.margin, self._baseline, 1 / len(conditions), self.seeds)
            searches.append(ConditionSearch(arms, self._condition(arms), final, study.plan))
        return Account(study, searches, budget)

    def _compare(self, study: Study, contests: Sequence[SequentialComparison]) -> ComparisonResult:
        stages = [*study.plan.stages, {"seeds": self.seeds, "candidates": list(self.named)}]
        is_planned = stages[0]["seeds"] is None
        tuner = self._tuner(study)
        for stage in stages:
            names, seeds = stage["candidates"], stage["seeds"]
            if new := [each for contest in contests for each in contest.arms if each.name in names and not each.runs]:
                most = seeds or max(contest.replicates for contest in contests) or PLANNED[-1]
                each = sum(len(arm.ladders) for arm in new) * tuner.width
                study.foretell(self._outlook(new, most, tuner, may_stop=is_planned and stage is stages[0]), 0)
                pilots = range(min(self.tuning_seeds, seeds or PLANNED[0]))
                tuner.place(new, pilots)
                tuner.advance(new, 1)
                if not any(arm.runs[0].completed for arm in new) and stage is stages[0]:
                    raise TrialFailed("nothing trained: every candidate diverged at every rate. Lower optimizer.lr")
                left = each * (most - len(pilots))
                if study.plan.validation_only:  # the rates are chosen by now
                    left = len(new) * (most - 1)
                study.foretell(f"The first replicate is done. Up to about {left:,} trainings are left", left)
            if is_planned and stage is stages[0]:
                looks.run_planned(tuner, contests, names)
            else:
                looks.run_to(tuner, contests, names, seeds)

        comparisons = [contest.comparison() for contest in contests]
        leaders = [each.leader.best.trial.replicated(None, phase="leader") for each in comparisons]
        for comparison, run in zip(comparisons, study.require(leaders, "Training the leader"), strict=True):
            comparison.showcase = run
        failures = [run for contest in contests for arm in contest.arms for run in arm.failures]
        return ComparisonResult(study, comparisons, failures, climbed=tuner.climbs, by_rank=bool(self.conditions))

    def _tuner(self, study: Study) -> Tuner:
        search = self.search or ("grid" if trainer_of(study.plan.trials[0]).stacks else "climb")
        return Tuner(study, self.rates, climbs=search == "climb")

    def _sequentials(self, study: Study) -> list[SequentialComparison]:
        first_seeds = study.plan.stages[0]["seeds"] if study.plan.stages else self.seeds
        conditions = planning.arms(study.plan.trials)
        share = 1 / len(conditions)
        return [
            SequentialComparison(arms, self._condition(arms), self.margin, self._baseline, share, first_seeds is None)
            for arms in conditions
        ]

    def _condition(self, arms: Sequence[Arm]) -> dict[str, str]:
        named = [planning.CONDITION] if self.conditions else []
        return {key: arms[0].usual.settings[key] for key in [*named, *flatten(self.across or {})]}

    @property
    def _baseline(self) -> str | None:
        return None if self.baseline is None else str(self.baseline)

    def _outlook(self, arms: Sequence[Arm], replicates: int, tuner: Tuner, *, may_stop: bool) -> str:
        each = sum(len(arm.ladders) for arm in arms) * tuner.width
        counts = PLANNED if may_stop else (replicates,)
        total = " to ".join(f"{each * count:,}" for count in sorted({counts[0], counts[-1]}))
        text = f"This takes about {total} trainings: {each:,} in each of {listed(counts, 'or')} replicates"
        if tuner.climbs and self.rates > CLIMB_WIDTH:
            most = each // tuner.width * self.rates * counts[-1]
            return f"{text}, or up to {most:,} in all if the best rates lie far from the first guess"
        return text

    def _named(self) -> Iterator[tuple[str, dict[str, Any]]]:
        schedules = self.schedules or (() if self.optimizers or self.candidates else DEFAULT_SCHEDULES)
        groups = {group: names for group, names in (("schedule", schedules), ("optimizer", self.optimizers)) if names}
        crossed = [("+".join(choices.values()), choices) for choices in planning.grid(groups)] if groups else []
        if not (self.cross and self.candidates):
            yield from crossed
        for name, given in (self.candidates or {}).items():
            if not isinstance(given, Mapping):
                raise SettingError(f"task.candidates.{name}", given, "overrides such as {optimizer.momentum: 0.5}")
            values = flatten(given)
            if not (self.cross and crossed):
                yield str(name), values
                continue
            if chosen := sorted(groups.keys() & values.keys()):
                raise InputError(f"task.cross would replace the {chosen[0]} that the candidate {name} chooses")
            yield from ((f"{name}+{label}", choices | values) for label, choices in crossed)
