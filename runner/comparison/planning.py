"""Plans a trial for each setting of each candidate under each condition, and checks it before anything trains."""

import collections
import contextlib
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from runner.comparison.short import short_steps
from runner.comparison.space import Space, Span
from runner.methods.history import RATE, Range, Setting
from runner.overrides import PEAK_KEYS, as_text, describe, flatten
from runner.settings import InputError, SettingError, suggest
from runner.training.command import Command
from runner.training.own.placeholders import command_of, require_carried
from runner.training.trainers import check
from runner.training.trial import PARTS, Trial

Compose: TypeAlias = Callable[[Mapping[str, Any]], Trial]  # the command's own config, with other values and choices
Tuned: TypeAlias = Mapping[str, Span | Sequence[Any]]  # a range or a list of choices, by config key

CONDITION = "condition"  # the key under which a condition of task.conditions has its name
SHAPE_POINTS = 16
_FIXED = {
    "seed": "each replicate gives all candidates one seed, so that they are paired",
    "data.replicate": "the comparison sets it",
    "data.all_rows": "a comparison needs rows that are held out",
}


class Condition(NamedTuple):
    labels: dict[str, str]  # what tables call it
    values: dict[str, Any]  # its overrides


def name_of(labels: Mapping[str, str]) -> str:
    """That of a condition."""
    if list(labels) == [CONDITION]:
        return labels[CONDITION]
    return describe(labels) if labels else ""


def conditions(named: Mapping[str, Any] | None, across: Mapping[str, Sequence[Any]]) -> list[Condition]:
    """Each that is named, with every combination of the values in `across`."""
    wholes = [Condition({CONDITION: str(name)}, flatten(given)) for name, given in (named or {}).items()]
    return [
        Condition(whole.labels | _texts(varied), _joined(whole.values, varied))
        for whole in wholes or [Condition({}, {})]
        for varied in combinations(across)
    ]


def combinations(options: Mapping[str, Sequence[Any]]) -> list[dict[str, Any]]:
    return [dict(zip(options, values, strict=True)) for values in itertools.product(*options.values())]


def tuned_of(name: str, given: Mapping[str, Any] | None) -> dict[str, Span | Sequence[Any]]:
    """Reads the task's setting of that `name`."""
    found: dict[str, Span | Sequence[Any]] = {}
    for key, values in flatten(given or {}).items():
        if isinstance(values, str) and ".." in values:
            found[key] = Span.of(f"{name}.{key}", values)
        elif isinstance(values, list | tuple) and 0 < len(set(map(repr, values))) == len(values):
            found[key] = values
        else:
            raise SettingError(f"{name}.{key}", values, "a list of different values, or a range such as 0.001..1")
    return found


def choices_of(tuned: Tuned) -> dict[str, Sequence[Any]]:
    return {key: values for key, values in tuned.items() if not isinstance(values, Span)}


@dataclass(frozen=True)
class Planner:
    compose: Compose
    condition: Condition
    rates: Callable[[float], Sequence[float]] | None  # those that tuning could reach from a config's own, if it may
    short: float | None = None

    def trials(self, name: str, values: Mapping[str, Any], tuned: Tuned, *, is_baseline: bool = False) -> list[Trial]:
        """One candidate, with each combination of its choices."""
        if fixed := [key for key in (*values, *tuned) if key in _FIXED]:
            raise InputError(f"{fixed[0]} cannot be set in a candidate, tuned or varied: {_FIXED[fixed[0]]}")
        _joined(self.condition.values, values, tuned)
        spans = {key: span for key, span in tuned.items() if isinstance(span, Span)}
        planned = []
        for chosen in combinations(choices_of(tuned)):
            with self._naming(name, chosen):
                planned.append(self._trial(name, values, chosen, spans, is_baseline))
        known = {key for trial in planned for key in flatten(trial.config)}
        if unknown := sorted(spans.keys() - known):  # a setting that only some choices have is tuned for those
            raise InputError(f"{unknown[0]} is not a setting, so it cannot be tuned. {suggest(unknown[0], known)}")
        return planned

    def _trial(
        self,
        name: str,
        given: Mapping[str, Any],
        chosen: Mapping[str, Any],
        spans: Mapping[str, Span],
        is_baseline: bool,
    ) -> Trial:
        values = {**self.condition.values, **given, **chosen}
        if "data.path" in self.condition.values and "data" not in values:  # as on the command line
            values = {"data": "file"} | values
        own = check(self.compose(values))
        if own.data.replicate is not None or own.data.all_rows:
            key = "data.all_rows" if own.data.all_rows else "data.replicate"
            raise InputError(f"{key} cannot be set in a comparison: {_FIXED[key]}")

        others = {key: value for key, value in values.items() if key not in PEAK_KEYS}
        groups = {group: own.choices.get(group, "") for group in ("schedule", "optimizer")}
        choices = groups | {key: as_text(value) for key, value in others.items() if key not in self.condition.values}
        share = short_steps(own, self.short or 1) / own.horizon.total_steps
        setting = Setting(name, self._ranges(own, spans), choices, share, _shape(own))
        space = Space(setting, self.condition.labels, is_baseline, typed=list(spans))
        space = space.with_followers(own, lambda numbers: self.compose(others | numbers))
        if self.rates and RATE not in spans:
            space = _within_valid_rates(space, own, self.rates(own.optimizer.lr))
        for key in space.setting.ranges:
            _require_tunable(space, own, key)

        tags = {"candidate": name, "condition": name_of(self.condition.labels)}
        tags["tuned"] = " ".join(key for key in [*chosen, *setting.ranges] if key != RATE or key in chosen)
        sample = check(Trial(own.replicated(0).config))  # its notes and warnings are those of a replicate's split
        return replace(
            own.knowing(notes=sample.notes, warnings=sample.warnings),
            settings={"candidate": name, **self.condition.labels, **_texts(chosen)},
            tags={tag: text for tag, text in tags.items() if text},
            space=space.as_data(),
        )

    def _ranges(self, own: Trial, spans: Mapping[str, Span]) -> dict[str, Range]:
        rate, today = own.optimizer.lr, flatten(own.config)
        ranges = {RATE: Range(rate, rate, rate)} if self.rates else {}
        for key, span in spans.items():
            if key in today:
                if isinstance(today[key], bool) or not isinstance(today[key], int | float | None):
                    raise InputError(f"{key} is {as_text(today[key])}, which is no number: give it a list of choices")
                ranges[key] = span.around(today[key])
        return ranges

    @contextlib.contextmanager
    def _naming(self, name: str, chosen: Mapping[str, Any]) -> Iterator[None]:
        """Say where in a comparison a config was refused."""
        try:
            yield
        except InputError as error:
            place, labels = f"in the candidate {name}", self.condition.labels
            if chosen:
                place += f", with {describe(_texts(chosen))}"
            if labels:
                place += f", under {name_of(labels)}"
            if len(labels.keys() - {CONDITION}) > 1:
                place += ". task.across tries every combination of its values; task.conditions names whole conditions"
            raise InputError(f"{error}\n{place}") from None


def by_condition(planned: Sequence[Trial]) -> list[list[Trial]]:
    """Raises `InputError` for candidates that cannot be compared."""
    groups = collections.defaultdict[str, list[Trial]](list)
    for trial in planned:
        groups[trial.tags.get("condition", "")].append(trial)
    if any(len({trial.ranking_key for trial in trials}) > 1 for trials in groups.values()):
        raise InputError("candidates must share the kind of model, the data, its split and the metric")
    return list(groups.values())


def baseline_among(planned: Sequence[Trial]) -> str | None:
    return next((trial.tags["candidate"] for trial in planned if trial.space["is_baseline"]), None)


def takes_seeds(planned: Sequence[Trial]) -> bool:
    """A script with no {seed} may fix its own. Its runs then differ only as a GPU's sums do, and are no replicates."""
    return all("seed" in command_of(trial).placeholders for trial in planned if trial.kind == Command.kind)


def _at(space: Space, own: Trial, key: str, number: float) -> Trial:
    starts = {name: each.start for name, each in space.setting.ranges.items()}
    return space.trial(own, starts | {key: number})


def _within_valid_rates(space: Space, own: Trial, rates: Sequence[float]) -> Space:
    """A schedule may refuse some, such as a peak below its floor."""

    def is_valid(rate: float) -> bool:
        with contextlib.suppress(InputError):
            return bool(check(_at(space, own, RATE, rate)))
        return False

    start = own.optimizer.lr
    low, high = (next(filter(is_valid, sorted(rates, reverse=is_down)), start) for is_down in (False, True))
    ranges = {**space.setting.ranges, RATE: Range(min(low, start), max(high, start), start)}
    return replace(space, setting=replace(space.setting, ranges=ranges))


def _require_tunable(space: Space, own: Trial, key: str) -> None:
    """Both ends of the range must be valid, and must reach the training."""
    if key.partition(".")[0] not in PARTS or key.startswith("data."):
        raise InputError(f"{key} cannot take a range: all candidates are tested on the same data")
    numbers = space.setting.ranges[key]
    low, high = (check(_at(space, own, key, end)) for end in (numbers.low, numbers.high))
    require_carried([low, high])
    if key == RATE and numbers.low < numbers.high and _has_same_rates(low, high):
        raise InputError(
            "its rates do not follow optimizer.lr, so it cannot be tuned. "
            "Give each part of its schedule the peak as max_lr: ${schedule.max_lr}"
        )


def _shape(trial: Trial) -> list[float]:
    with contextlib.suppress(Exception, SystemExit):  # a user's schedule that raises fails its own trials
        times = (np.arange(SHAPE_POINTS) + 0.5) / SHAPE_POINTS
        return list(map(float, trial.rates((times * trial.horizon.total_steps).astype(int)) / trial.optimizer.lr))
    return []


def _has_same_rates(one: Trial, other: Trial) -> bool:
    with contextlib.suppress(Exception, SystemExit):
        return np.array_equal(one.rates(), other.rates())
    return False


def _joined(*parts: Mapping[str, Any]) -> dict[str, Any]:
    counts = collections.Counter(key for part in parts for key in part)
    if twice := [key for key, count in counts.items() if count > 1]:
        raise InputError(
            f"{twice[0]} is set twice: give it in only one of a candidate, task.tune, task.across and task.conditions"
        )
    return {key: value for part in parts for key, value in part.items()}


def _texts(values: Mapping[str, Any]) -> dict[str, str]:
    return {key: as_text(value) for key, value in values.items()}
