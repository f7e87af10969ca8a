"""Searches for a better recipe than today's, and tests the two on fresh seeds."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from runner.comparison.planning import Compose, Condition, Planner, Tuned, by_condition, choices_of, tuned_of
from runner.comparison.space import Span
from runner.findings.stored import TODAY, TUNED
from runner.methods.history import RATE
from runner.overrides import PEAK_KEYS, USERS_KEYS, flatten, key_of
from runner.settings import InputError, SettingError, suggest
from runner.tasks.comparing import MOST_KEYS, MOST_SETTINGS, Comparing
from runner.training.command import KEYS, Command
from runner.training.trainers import check
from runner.training.trial import PARTS, Trial


@dataclass(frozen=True, kw_only=True)
class Tune(Comparing):
    """conf/task/tune.yaml explains each field."""

    vary: Mapping[str, Any] | None = None
    budget: int | float | str | None = 25

    def check(self) -> None:
        super().check()
        if self.budget is None:
            raise SettingError("budget", None, "a number of trainings, or a time such as 90m")
        varied = tuned_of("vary", self.vary)
        if len(varied.keys() - {"lr", *PEAK_KEYS}) > MOST_KEYS:
            raise SettingError("vary", list(varied), f"at most {MOST_KEYS} settings beside the rate")
        if (count := math.prod(map(len, choices_of(varied).values()))) > MOST_SETTINGS:
            raise InputError(
                f"these choices have {count:,} combinations, past the limit of {MOST_SETTINGS:,}: use ranges"
            )

    def plan(self, trial: Trial, compose: Compose) -> list[Trial]:
        today, typed = check(compose({})), tuned_of("task.vary", self.vary)
        _require_todays_values(today)
        varied = _todays_first({_config_key(name, today): values for name, values in typed.items()}, today)
        if len(varied) < len(typed):
            raise InputError(f"two of {', '.join(typed)} are names for one setting: vary it once")
        has_rate = not isinstance(today.program, Command) or today.program.receives(RATE)
        if not (has_rate or varied):
            raise InputError("there is nothing to tune: put {lr=...} in the command, or name other settings in --vary")
        searches_rate = has_rate and isinstance(varied.get(RATE), Span | None)
        everywhere = Condition({}, {})
        planned = Planner(compose, everywhere, self.rates_from if searches_rate else None, self.short).trials(
            TUNED, {}, varied
        )
        planned += Planner(compose, everywhere, rates=None).trials(TODAY, {}, {}, is_baseline=True)
        by_condition(planned)  # which refuses candidates that cannot be compared
        self.require_enough(planned)
        return planned


def _require_todays_values(today: Trial) -> None:
    """A typed command would otherwise be run at our defaults, and those be called today's."""
    typed = {RATE if key in PEAK_KEYS else key for key in map(key_of, today.overrides)}
    if isinstance(command := today.program, Command) and "model.command" in typed:
        for name in sorted(command.placeholders & KEYS.keys() - {"seed", *command.settings}):
            if KEYS[name] not in typed:
                raise InputError(f"{{{name}}} needs the value that you use today: write {{{name}=VALUE}}")


def _todays_first(varied: Tuned, today: Trial) -> Tuned:
    """The search starts from the first of each list of choices, and today's is known to train."""
    values = flatten(today.config) | today.choices
    return dict(varied) | {
        key: sorted(choices, key=lambda choice: choice != values.get(key))
        for key, choices in choices_of(varied).items()
    }


def _config_key(name: str, today: Trial) -> str:
    """`name` is a placeholder, a config key or a group."""
    command = today.program if isinstance(today.program, Command) else None
    own = flatten(today.config["model"].get("settings") or {})
    if command and name in command.placeholders:
        key = command.key_for(name)
    elif name in own:
        key = USERS_KEYS + name
    elif name in KEYS or name.partition(".")[0] in PARTS:
        key = KEYS.get(name, name)
    else:
        known = [*(command.placeholders if command else flatten(today.config)), *own, *KEYS]
        raise InputError(f"{name} cannot be varied: it is no placeholder, setting or group. {suggest(name, known)}")
    return RATE if key in PEAK_KEYS else key
