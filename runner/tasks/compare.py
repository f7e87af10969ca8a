"""Says which candidate is best, and whether that will hold on new data."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, cast

from runner.comparison import outlook, planning
from runner.comparison.planning import Compose, Planner
from runner.comparison.space import Span
from runner.methods.grid import Grid
from runner.methods.history import RATE, Method
from runner.overrides import PEAK_KEYS, as_text, flatten
from runner.settings import Count, InputError, Positive, SettingError, imported, suggest
from runner.statistics.looks import PLANNED
from runner.tasks.comparing import MOST_SETTINGS, Comparing
from runner.training.trial import Trial

DEFAULT_SCHEDULES = ("constant", "linear", "cosine")
MOST_TRIALS = 100_000
MOST_STACKED, MOST_IN_FOLDERS = 1000, 100  # tuning trials that may wait for their replicate's test


@dataclass(frozen=True, kw_only=True)
class Compare(Comparing):
    """conf/task/compare.yaml explains each field."""

    schedules: tuple[str, ...] = ()
    optimizers: tuple[str, ...] = ()
    candidates: Mapping[str, Any] | None = None
    cross: bool = False
    baseline: str | int | None = None
    tune_baseline: bool | None = None
    tune: Mapping[str, Any] | None = None
    across: Mapping[str, Any] | None = None
    conditions: Mapping[str, Any] | None = None
    tuning_seeds: Count = 1
    rates: Count = 7
    rate_factor: Positive = 2.0
    search: str | None = None

    def check(self) -> None:
        super().check()
        if not 3 <= self.rates <= 100:
            raise SettingError("rates", self.rates, "from 3 to 100")
        if not 1.05 <= self.rate_factor <= 100:
            raise SettingError("rate_factor", self.rate_factor, "from 1.05 to 100")
        if self.search not in (None, "grid", "climb") and not self._has_own_method:
            raise SettingError("search", self.search, "grid, climb, or the import path of a method")
        for key in ("search", "tuning_seeds") if self.budget is not None and not self._has_own_method else ():
            if getattr(self, key) != getattr(Compare, key):
                raise SettingError(key, getattr(self, key), "left out with task.budget, which plans its own search")
        for name, given in (self.conditions or {}).items():
            if not isinstance(given, Mapping):
                raise SettingError(f"conditions.{name}", given, "overrides such as {data.path: a.csv, data.target: y}")
        for key, values in planning.tuned_of("across", self.across).items():
            if isinstance(values, Span):
                raise SettingError(f"across.{key}", values, "a list of one or more different values")
        for key, values in planning.tuned_of("tune", self.tune).items():
            if key in PEAK_KEYS and not isinstance(values, Span):
                raise SettingError("tune", key, "other settings than the rate, which is tuned over task.rates")
            if isinstance(values, Span) and self.budget is None:
                raise InputError(f"a range, as for {key} in task.tune, takes a task.budget. Give one, or list values")

    @property
    def named(self) -> dict[str, dict[str, Any]]:
        """Each candidate's overrides."""
        named = list(self._named())
        if len(named) < 2 or len(dict(named)) < len(named):
            raise InputError(f"a comparison needs two or more candidates, each once; got {[name for name, _ in named]}")
        return dict(named)

    def plan(self, trial: Trial, compose: Compose) -> list[Trial]:
        planned = self.plan_for(list(self.named), compose)
        self.require_enough(planned)
        return planned

    def plan_for(self, names: Sequence[str], compose: Compose) -> list[Trial]:
        """These candidates, under each condition and with each choice that is tuned."""
        named, baseline = self.named, None if self.baseline is None else str(self.baseline)
        tuned = {RATE if key in PEAK_KEYS else key: x for key, x in planning.tuned_of("task.tune", self.tune).items()}
        if baseline is not None:
            self._check_baseline(baseline)
        across = flatten(self.across or {})
        counts = map(len, [named, self.conditions or [None], *across.values(), *planning.choices_of(tuned).values()])
        settings = math.prod(counts)
        trials = settings * self.rates * (self.seeds or PLANNED[-1]) if self.budget is None else settings
        if settings > MOST_SETTINGS or trials > MOST_TRIALS:
            raise InputError(
                f"this comparison could take {trials:,} trials, of {settings:,} settings; "
                f"the limits are {MOST_TRIALS:,} and {MOST_SETTINGS:,}"
            )
        planned, short = [], None if self.budget is None else self.short
        for condition in planning.conditions(self.conditions, across):
            for name in names:
                is_tuned = name != baseline or self.tune_baseline is not False
                planner = Planner(
                    compose, condition, self.rates_from if is_tuned else None, short if is_tuned else None
                )
                planned += planner.trials(name, named[name], tuned if is_tuned else {}, is_baseline=name == baseline)
        planning.by_condition(planned)  # which refuses candidates that cannot be compared
        return planned

    def method(self, planned: Sequence[Trial]) -> Method:
        if self._has_own_method:
            return cast(Method, imported("task.search", str(self.search))())
        return self._grid(planned) if self.budget is None else super().method(planned)

    def rates_from(self, start: float) -> list[float]:
        if self.budget is not None:
            return super().rates_from(start)
        return list(Grid(rates=self.rates, factor=self.rate_factor).rungs(start).values())

    def outlook(self, planned: Sequence[Trial]) -> outlook.Outlook:
        return outlook.of_grid(self._grid(planned), planned) if self.budget is None else super().outlook(planned)

    @property
    def _has_own_method(self) -> bool:
        return "." in (self.search or "")

    def _grid(self, planned: Sequence[Trial]) -> Grid:
        stacks = planned[0].stacks
        most = (MOST_STACKED if stacks else MOST_IN_FOLDERS) // len(planning.by_condition(planned))
        climbs = self.search == "climb" if self.search else not stacks
        return Grid(
            rates=self.rates,
            factor=self.rate_factor,
            climbs=climbs,
            tuning_seeds=self.tuning_seeds,
            seeds=self.seeds,
            at_once=most,
        )

    def _check_baseline(self, name: str) -> None:
        if name not in self.named:
            raise InputError(f"task.baseline={name} is no candidate. {suggest(name, self.named)}")
        rates = [value for key, value in self.named[name].items() if key in PEAK_KEYS]
        if rates and self.tune_baseline is None:
            raise InputError(
                f"the baseline, {name}, sets its own rate. Add one of these:\n"
                f"  task.tune_baseline=false  to keep it as it is, at {as_text(rates[0])}\n"
                "  task.tune_baseline=true   to tune it like the others, from there"
            )

    def _named(self) -> Iterator[tuple[str, dict[str, Any]]]:
        schedules = self.schedules or (() if self.optimizers or self.candidates else DEFAULT_SCHEDULES)
        groups = {group: names for group, names in (("schedule", schedules), ("optimizer", self.optimizers)) if names}
        crossed = [("+".join(choices.values()), choices) for choices in planning.combinations(groups)] if groups else []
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
