"""Finds, from scores alone, a user's code that takes no notice of the rate, the seed, or what sets candidates apart."""

import collections
import itertools
import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from runner.settings import InputError
from runner.training.trial import Trial

TIES = 3  # a coarse score, such as an accuracy, may tie by chance, but hardly so often


class Scored(NamedTuple):
    trial: Trial
    scores: Mapping[str, float]  # none, if it diverged

    @property
    def score(self) -> float:
        return self.scores.get(self.trial.metrics[0].val, math.inf)

    @property
    def steps(self) -> int:
        return self.trial.horizon.total_steps

    @property
    def rate(self) -> float:
        return self.trial.optimizer.lr

    @property
    def candidate(self) -> str:
        return self.trial.tags.get("candidate", "")

    @property
    def setting(self) -> Hashable:
        """All that decides the trial, apart from its candidate, its rate and its seed."""
        tuned = tuple(self.trial.settings.get(key) for key in self.trial.tags.get("tuned", "").split())
        return self.trial.tags.get("condition"), tuned, self.steps


def require_effects(completed: Sequence[Scored], full_steps: Mapping[str, int]) -> None:
    """`full_steps` is each candidate's least length in the plan. A shorter run may end before two of them part."""
    trial = completed[0].trial
    if _ignores_rate(completed):
        raise InputError(
            f"your {trial.kind}'s {trial.metrics[0].val} does not change with the rate. {_remedy(trial, 'rate')}. If "
            "it is so already, start the search at an optimizer.lr at which the model learns"
        )
    for ties in _twins(completed):
        one, other = ties[0]
        is_sure = len({tie[0].score for tie in ties}) >= TIES
        has_full_run = any(tie[0].steps >= full_steps[one.candidate] for tie in ties)
        if is_sure and has_full_run and (setting := difference(one.trial, other.trial)):
            raise no_difference(one.trial, other.trial, setting)


def ignores_seed(completed: Sequence[Scored]) -> bool:
    """Ties at two different scores are enough. Those at one may be its ceiling, which every seed reaches."""
    groups = _groups(_distinct(completed), lambda each: (each.candidate, each.setting, each.rate))
    repeated = [{each.score for each in group} for group in groups if len(group) > 1]
    return all(len(scores) == 1 for scores in repeated) and len(set().union(*repeated)) > 1


def difference(one: Trial, other: Trial) -> str | None:
    """What should set apart two trials at one rate. None, if they are the same under two names."""
    if one.config["model"] != other.config["model"] or one.train != other.train:
        return "other"
    if optimizer_of(one) != optimizer_of(other):
        return "optimizer"
    is_same = np.array_equal(one.rates(), other.rates()) and np.array_equal(one.momenta(), other.momenta())
    return None if is_same else "schedule"


def optimizer_of(trial: Trial) -> dict[str, Any]:
    return {key: value for key, value in trial.config["optimizer"].items() if key != "lr"}


def no_difference(one: Trial, other: Trial, setting: str) -> InputError:
    return InputError(
        f"the candidates {one.tags['candidate']} and {other.tags['candidate']} do not differ: at the same rate and "
        f"seed, your {one.kind} gives them the very same {one.metrics[0].val}, time after time. "
        f"{_remedy(one, setting)}"
    )


def _remedy(trial: Trial, setting: str) -> str:
    return trial.program.remedies[setting] if trial.program else ""


def _distinct(scored: Sequence[Scored]) -> list[Scored]:
    """A trial that was tuned and then tested counts once."""
    return list({(each.candidate, each.setting, each.rate, each.trial.seed): each for each in scored}.values())


def _groups(scored: Sequence[Scored], key: Callable[[Scored], Hashable]) -> list[list[Scored]]:
    groups = collections.defaultdict[Hashable, list[Scored]](list)
    for each in scored:
        groups[key(each)].append(each)
    return list(groups.values())


def _ignores_rate(scored: Sequence[Scored]) -> bool:
    groups = _groups(_distinct(scored), lambda each: (each.candidate, each.setting, each.trial.seed))
    pairs = [pair for group in groups for pair in itertools.pairwise(group)]
    return len(pairs) >= TIES and all(one.score == other.score for one, other in pairs)


def _twins(scored: Sequence[Scored]) -> list[list[tuple[Scored, Scored]]]:
    """For each two candidates that have tied wherever they met, those meetings."""
    meetings = collections.defaultdict[tuple[str, str], list[tuple[Scored, Scored]]](list)
    parted = set[tuple[str, str]]()
    for group in _groups(scored, lambda each: (each.setting, each.rate, each.trial.seed)):
        for one, other in itertools.combinations(sorted(group, key=lambda each: each.candidate), 2):
            names = one.candidate, other.candidate
            if one.score == other.score and one.candidate != other.candidate:
                meetings[names].append((one, other))
            else:
                parted.add(names)
    return [ties for names, ties in meetings.items() if names not in parted]
