"""Finds, from the rates themselves, a schedule that does not do what was probably meant."""

import contextlib
import dataclasses
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from runner.schedules.base import Horizon, Schedule
from runner.schedules.decay import Constant
from runner.schedules.rates import checked_rates
from runner.settings import Array

FEWEST_STEPS = 10
FLAT, DEAD = 0.01, 0.001  # shares of the peak: a change that is none, and a rate that is none


class _Given(NamedTuple):
    """A setting that is not at its default."""

    name: str
    value: Any
    default: Any


def review(schedule: Schedule, horizon: Horizon) -> list[str]:
    """The warnings of the first of three checks that finds any."""
    found = schedule.warnings(horizon)
    if found or schedule.reads_scores or horizon.total_steps < FEWEST_STEPS:
        return found
    try:
        rates = checked_rates(schedule, horizon)
        return list(_idle(schedule, horizon, rates)) or list(_unused(schedule, horizon, rates))
    except (Exception, SystemExit):  # a user's schedule that raises fails its own trial
        return []


def _idle(schedule: Schedule, horizon: Horizon, rates: Array) -> Iterator[str]:
    """A run that spends much of its time at no rate, at one rate, or warming up."""
    total, peak = len(rates), rates.max()
    warmup = schedule.settled(horizon).warmup_steps
    after_warmup = total - warmup
    highest = np.maximum.accumulate(rates[::-1])  # of the last step, of the last two, and so on
    lowest = np.minimum.accumulate(rates[::-1])
    dead = np.count_nonzero(highest <= DEAD * peak)
    flat = np.count_nonzero(highest - lowest <= FLAT * peak)

    keys = ", ".join(f"schedule.{each.name}" for each in _given(schedule)) or "the schedule's times"
    units = f"times count in {schedule.unit}s, and an epoch has {horizon.steps_per_epoch:,} steps"
    advice = f"Check {keys}, and schedule.unit: {units}"
    if dead > total / 4:
        yield f"the rate is 0, or next to it, for the last {dead:,} of {total:,} steps. {advice}"
    elif flat >= after_warmup and type(schedule) is not Constant:
        yield f"the rate hardly changes in the run's {total:,} steps. {advice}"
    elif 0.8 * after_warmup < flat < after_warmup:
        yield f"the rate stops changing after {total - flat:,} of {total:,} steps. {advice}"
    elif warmup > total / 2:
        yield f"the warm-up takes {warmup:,} of {total:,} steps, whatever schedule.unit is. Check {keys}"


def _unused(schedule: Schedule, horizon: Horizon, rates: Array) -> Iterator[str]:
    """Settings whose other values give the same rates."""
    for given in _given(schedule):
        changed = []
        for other in _other_values(given):
            with contextlib.suppress(ValueError):
                changed.append(checked_rates(dataclasses.replace(schedule, **{given.name: other}), horizon))
        if changed and all(np.array_equal(each, rates) for each in changed):
            key = f"schedule.{given.name}"
            what = f"the last of {key}" if isinstance(given.value, tuple) else f"{key}={given.value}"
            yield f"{what} has no effect on the rates of this run, with schedule.unit={schedule.unit}"


def _other_values(given: _Given) -> list[Any]:
    value = given.value
    if isinstance(value, tuple):  # its last item may lie past the end
        return [value[:-1]] if len(value) > 1 else []
    if isinstance(value, bool):
        return [given.default]
    return [given.default, type(value)(value * 0.9), value + 1]


def _given(schedule: Schedule) -> list[_Given]:
    """The numbers, lists and flags that are not at their defaults."""
    found = []
    for field in dataclasses.fields(schedule):
        value = getattr(schedule, field.name)
        has_default = field.default is not dataclasses.MISSING
        if isinstance(value, int | float | tuple) and has_default and value != field.default:
            found.append(_Given(field.name, value, field.default))
    return found
