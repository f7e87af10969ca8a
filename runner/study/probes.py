"""Checks a user's code by what it does: that it still gives its scores, keeps no state, and uses its optimizer.

Each check trains a *probe*, which is the shortest finished trial once more, as it was or with another optimizer.
"""

import contextlib
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from runner.records.folder import Outcome
from runner.settings import InputError
from runner.study.effects import TIES, Scored, ignores_seed, no_difference, optimizer_of, require_effects
from runner.study.observer import Observer
from runner.study.plan import Plan
from runner.training import source
from runner.training.trial import Trial

TOLERANCE = 1e-4  # the share by which the score of one training may move, as on another CPU
REPEATS = 3  # the most that it takes to tell noise from a change
DRIFT_REPEATS = 5  # noise puts a score and so many repeats in order once in 360 times
NOISE_FACTOR = 20  # a score is no noise if it lies so many times the repeats' range away from them
_STATE = "state"  # in `Plan.passed`, beside the names of candidates whose optimizer has been seen to matter


class _Unaffordable(Exception):
    """The budget has no room for a probe."""


class Probes:
    def __init__(self, plan: Plan, observer: Observer, train: Callable[[Trial, bool], Outcome], folder: Path) -> None:
        """`train` takes a trial, and whether it needs a process in which no other has run. It keeps nothing."""
        self.plan = plan
        self.observer = observer
        self.train = train
        self.pay: Callable[[Trial], bool] = lambda trial: True  # a budget says here whether it has room for a probe
        self._remedy = f"add --keep-scores to `resume` or `extend` on {folder}"
        self.has_changed = False  # whether the text of the code has, since the stored trials were trained
        self.accepts_scores = False  # whether new scores may join the stored ones
        self._finished: dict[str, Scored] = {}

    def follow_code(self, stored: Sequence[Trial], *, keep_scores: bool = False) -> None:
        """Take the code as it is now. Unless `keep_scores`, it must give the `stored` trials' scores to add any."""
        self.accepts_scores = keep_scores
        programs = {repr(trial.config["model"]): trial for trial in self.plan.trials if trial.code}
        now = {model: trial.program.digest() for model, trial in programs.items() if trial.program}
        pairs = [(trial.code, now[repr(trial.config["model"])]) for trial in stored if trial.code]
        self.has_changed = any(source.has_changed(*pair) for pair in pairs)
        if self.has_changed:
            self.plan.passed = []
        self.plan.trials = [
            trial.knowing(code=now[repr(trial.config["model"])]) if trial.code else trial for trial in self.plan.trials
        ]

    @property
    def has_scores(self) -> bool:
        return bool(self._finished)

    def note(self, trial: Trial, scores: Mapping[str, float]) -> None:
        """A trial that has completed, or with no scores one that has diverged."""
        if not trial.stacks and trial.tags.get("phase") != "leader":
            known = self._finished.get(trial.key, Scored(trial, {}))
            self._finished[trial.key] = Scored(trial, {**known.scores, **scores})

    def note_outcome(self, trial: Trial, outcome: Outcome) -> None:
        if trial.stacks:
            return
        if outcome.state in ("completed", "diverged"):
            self.note(trial, outcome.scores)
        if outcome.state == "completed" and self.plan.validation_only is None:
            self.plan.validation_only = trial.metrics[0].test not in outcome.scores

    def require_same_scores(self) -> None:
        """Refuse code that no longer gives the scores noted so far. Only the first call of a command looks."""
        if self.accepts_scores:
            return
        try:
            self._repeat_stored()
        except _Unaffordable:
            problem = "the budget has no room to check that your code still gives its earlier scores"
            if self.has_changed:
                raise InputError(f"{problem}, and it has been edited. Raise task.budget, or {self._remedy}") from None
            self.observer.warn(problem)
        self.accepts_scores = True

    def check_comparison(self, *, reuses_processes: bool) -> bool:
        """Refuse code on which a verdict would be false. Returns whether there was any to check."""
        if not (completed := self._completed()):
            return False
        if _STATE not in self.plan.passed:
            with contextlib.suppress(_Unaffordable):
                is_in_memory = reuses_processes and _is_imported(completed[0].trial)
                self._require_no_state(_shortest(completed if is_in_memory else completed[::-1]), is_in_memory)
                self.plan.passed.append(_STATE)
        require_effects(completed, _full_steps(self.plan.trials))
        with contextlib.suppress(_Unaffordable):
            self._require_optimizers_differ(completed)
        self.plan.seed_matters = not ignores_seed(completed)
        return True

    def _completed(self) -> list[Scored]:
        return [each for each in self._finished.values() if each.candidate and each.scores]

    def _repeat_stored(self) -> None:
        groups: dict[str, list[Scored]] = {}
        for each in self._finished.values():  # an edit may touch one candidate alone
            groups.setdefault(each.candidate if self.has_changed else "", []).append(each)
        for stored in map(_shortest, groups.values()):
            if not (self.has_changed or _is_imported(stored.trial) or stored.trial.shortens):
                continue  # its files are all that it has, and it would cost a full training
            self.observer.say(f"Training {stored.trial.name} again, to see that your code still gives its score")
            if again := self._contradiction(stored, 1 if self.has_changed else REPEATS):
                cause = "its files have been edited" if self.has_changed else "something that it reads has changed"
                raise InputError(
                    f"your {stored.trial.kind} gave {stored.trial.name} {_shown(stored)}, and now gives "
                    f"{_shown(again)}: {cause}. New scores would be mixed with old ones. Start anew, or if that is "
                    f"only noise, {self._remedy}"
                )

    def _require_no_state(self, first: Scored, is_in_memory: bool) -> None:
        """A trial must give its score again, after other trials. `is_in_memory`: they shared its process."""
        if (again := self._probe(first.trial)) is None or not _differ(again, first):
            return
        kind, name = first.trial.kind, first.trial.name
        problem = f"your {kind} keeps something from one call to the next: {name}"
        remedy = first.trial.program.remedies["state"] if first.trial.program else ""
        if is_in_memory and (new := self._contradiction(again, REPEATS)):
            raise InputError(
                f"{problem} gives {_shown(new)} in a new process, but {_shown(again)} after other trials. {remedy}"
            )
        if later := self._drift(first, again):
            scores = ", ".join(f"{score:.6g}" for score in later)
            raise InputError(f"{problem} gave {_shown(first)}, and then {scores}. {remedy}")
        self.observer.warn(
            f"your {kind} gave {name} {_shown(first)}, and then {_shown(again)}. That is usual on a GPU, and the "
            "intervals allow for it. But runner cannot then see whether the code uses each setting"
        )

    def _drift(self, first: Scored, again: Scored) -> list[float]:
        """Its later scores, if they move one way or settle far from the first, as they do after a checkpoint."""
        scores = [first.score, again.score]
        while True:
            is_drift = scores[1] != scores[0] and scores in (sorted(scores), sorted(scores, reverse=True))
            if not is_drift and (first.score in scores[1:] or _is_noise(first.score, scores[1:])):
                return []
            if len(scores) > DRIFT_REPEATS:
                return scores[1:]
            if (repeat := self._probe(first.trial)) is None:
                return []
            scores.append(repeat.score)

    def _contradiction(self, earlier: Scored, repeats: int) -> Scored | None:
        """The trial in a new process, if it gives another score there, and by more than its noise."""
        found: list[Scored] = []
        for _ in range(repeats):
            outcome = self._train(earlier.trial, is_new=True)
            if outcome.state == "failed":
                raise InputError(f"{outcome.error}{earlier.trial.name} ran before, and now it fails")
            found.append(Scored(earlier.trial, outcome.scores))
            if not _differ(found[-1], earlier) or _is_noise(earlier.score, [each.score for each in found]):
                return None
        return found[-1]

    def _require_optimizers_differ(self, completed: Sequence[Scored]) -> None:
        """Each optimizer starts at a rate of its own, so tuning may never give two of them the same."""
        rivals = _one_for_each_optimizer(self.plan.trials)
        names = [trial.tags["candidate"] for trial in rivals]
        references = _references([each for each in completed if each.candidate in names])
        if len(rivals) < 2 or set(names) <= set(self.plan.passed) or not references:
            return
        known = {each.trial.identity: each for each in self._finished.values()}
        groups = [rivals]  # of those that have tied so far
        for reference in references:
            by_score: dict[tuple[int, float], list[Trial]] = {}
            for number, group in enumerate(groups):
                for rival in group:
                    trial = _with_optimizer(reference.trial, rival)
                    found = known.get(trial.identity) or self._probe(trial)
                    if found and found.scores:
                        by_score.setdefault((number, found.score), []).append(rival)
            groups = [group for group in by_score.values() if len(group) > 1]
        if groups:
            raise no_difference(groups[0][0], groups[0][1], "optimizer")
        self.plan.passed += names

    def _probe(self, trial: Trial) -> Scored | None:
        outcome = self._train(trial, is_new=False)
        return None if outcome.state == "failed" else Scored(trial, outcome.scores)

    def _train(self, trial: Trial, *, is_new: bool) -> Outcome:
        if not self.pay(trial):
            raise _Unaffordable
        return self.train(trial, is_new)


def _is_imported(trial: Trial) -> bool:
    return bool(trial.program and trial.program.is_imported)


def _shortest(scored: Sequence[Scored]) -> Scored:
    """Best, one that completed and has a test score too. Of equals the latest, which had the most trials before it."""
    return min(reversed(scored), key=lambda each: (not each.scores, each.steps, -len(each.scores)))


def _differ(one: Scored, other: Scored) -> bool:
    test = one.trial.metrics[0].test
    pairs = [(one.score, other.score)]
    if test in one.scores and test in other.scores:
        pairs.append((one.scores[test], other.scores[test]))
    return not all(math.isclose(*pair, rel_tol=TOLERANCE) for pair in pairs)


def _is_noise(earlier: float, repeats: Sequence[float]) -> bool:
    spread = max(repeats) - min(repeats)
    return spread > 0 and abs(earlier - repeats[0]) <= NOISE_FACTOR * spread


def _shown(scored: Scored) -> str:
    metric = scored.trial.metrics[0]
    parts = [f"{name} {scored.scores[name]:.6g}" for name in (metric.val, metric.test) if name in scored.scores]
    return " and ".join(parts) or "a divergence"


def _full_steps(trials: Iterable[Trial]) -> dict[str, int]:
    """Each candidate's least length in the plan."""
    steps: dict[str, int] = {}
    for trial in trials:
        name, own = trial.tags["candidate"], trial.horizon.total_steps
        steps[name] = min(own, steps.get(name, own))
    return steps


def _one_for_each_optimizer(trials: Iterable[Trial]) -> list[Trial]:
    """From each candidate's first trial, so that what is only tuned or varied across conditions plays no part."""
    candidates: dict[str, Trial] = {}
    for trial in trials:
        candidates.setdefault(trial.tags["candidate"], trial)
    optimizers: dict[str, Trial] = {}
    for trial in candidates.values():
        optimizers.setdefault(repr(optimizer_of(trial)), trial)
    return list(optimizers.values())


def _references(scored: Sequence[Scored]) -> list[Scored]:
    """Short trials with different scores, if there are enough. At a low rate, no optimizer should diverge."""
    distinct: dict[float, Scored] = {}
    for each in sorted(scored, key=lambda each: (each.steps, each.rate)):
        distinct.setdefault(each.score, each)
    return list(distinct.values())[:TIES] if len(distinct) >= TIES else []


def _with_optimizer(trial: Trial, rival: Trial) -> Trial:
    """The trial with its rival's optimizer, and with the rival's own settings, in which that may be named."""
    if trial.tags["candidate"] == rival.tags["candidate"]:
        return trial
    optimizer = rival.config["optimizer"] | {"lr": trial.optimizer.lr}
    config = trial.config | {"optimizer": optimizer, "model": rival.config["model"]}
    choices = trial.choices | {"optimizer": rival.choices.get("optimizer", "")}
    return replace(trial, config=config, choices=choices).knowing(code=rival.code)
