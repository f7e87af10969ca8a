"""Finds, from the rates themselves, a schedule that does not do what was probably meant."""

import contextlib
import dataclasses
from collections.abc import Iterator
from typing import Any

import numpy as np

from runner.schedules.base import Horizon, Schedule
from runner.schedules.decay import Constant
from runner.schedules.rates import checked_rates
from runner.settings import Array

FEWEST_STEPS = 10
FLAT, DEAD = 0.01, 0.001  # shares of the peak: a change that is none, and a rate that is none


def review(schedule: Schedule, horizon: Horizon) -> list[str]:
    found = schedule.warnings(horizon)
    if not schedule.reads_scores and horizon.total_steps >= FEWEST_STEPS:
        with contextlib.suppress(Exception, SystemExit):  # a user's schedule that raises fails its own trial
            rates = checked_rates(schedule, horizon)
            found = found or list(_idle(schedule, horizon, rates)) or list(_unused(schedule, horizon, rates))
    return found


def _idle(schedule: Schedule, horizon: Horizon, rates: Array) -> Iterator[str]:
    first, total, peak = schedule.settled(horizon).warmup_steps, len(rates), rates.max()
    highest, lowest = (extreme.accumulate(rates[::-1])[::-1] for extreme in (np.maximum, np.minimum))  # from here on
    dead, flat = int((highest <= DEAD * peak).sum()), int((highest - lowest <= FLAT * peak).sum())
    keys = ", ".join(f"schedule.{name}" for name in _given(schedule)) or "the schedule's times"
    units = f"times count in {schedule.unit}s, and an epoch has {horizon.steps_per_epoch:,} steps"
    advice = f"Check {keys}, and schedule.unit: {units}"
    if dead > total / 4:
        yield f"the rate is 0, or next to it, for the last {dead:,} of {total:,} steps. {advice}"
    elif flat >= total - first and type(schedule) is not Constant:
        yield f"the rate hardly changes in the run's {total:,} steps. {advice}"
    elif total - first > flat > 0.8 * (total - first):
        yield f"the rate stops changing after {total - flat:,} of {total:,} steps. {advice}"
    elif first > total / 2:
        yield f"the warm-up takes {first:,} of {total:,} steps, whatever schedule.unit is. Check {keys}"


def _unused(schedule: Schedule, horizon: Horizon, rates: Array) -> Iterator[str]:
    for name, (value, default) in _given(schedule).items():
        if isinstance(value, tuple):  # its last item may lie past the end
            others: list[Any] = [value[:-1]] * (len(value) > 1)
        else:
            others = [default] if isinstance(value, bool) else [default, type(value)(value * 0.9), value + 1]
        changed = []
        for other in others:
            with contextlib.suppress(ValueError):
                changed.append(checked_rates(dataclasses.replace(schedule, **{name: other}), horizon))
        if changed and all(np.array_equal(each, rates) for each in changed):
            what = f"the last of schedule.{name}" if isinstance(value, tuple) else f"schedule.{name}={value}"
            yield f"{what} has no effect on the rates of this run, with schedule.unit={schedule.unit}"


def _given(schedule: Schedule) -> dict[str, tuple[Any, Any]]:
    """The numbers, lists and flags that are not at their defaults, each with that default."""
    values = {each.name: (getattr(schedule, each.name), each.default) for each in dataclasses.fields(schedule)}
    return {
        name: (value, default)
        for name, (value, default) in values.items()
        if isinstance(value, int | float | tuple) and default is not dataclasses.MISSING and value != default
    }
