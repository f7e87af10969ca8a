"""The candidates under one condition, with all that the history holds of them.

A failure is no divergence and no score. It is tried once more, and a candidate that keeps failing is set aside.
"""

import collections
import math
from collections.abc import Hashable, Sequence
from dataclasses import replace

from runner.analysis.ranking import shared_metric
from runner.comparison.planning import baseline_among, by_condition, takes_seeds
from runner.comparison.short import shortened
from runner.comparison.space import Space
from runner.comparison.stored import Record, Request, StoredHistory
from runner.findings.candidate import Candidate
from runner.methods.history import History, Order, Training
from runner.metrics import Metric
from runner.records.folder import Folder
from runner.statistics.samples import Sample
from runner.study.study import Study
from runner.training.run import Run
from runner.training.trainers import check
from runner.training.trial import Trial

ATTEMPTS = 2
MOST_FAILURES = 4  # of a candidate that has no score at full length
COSTLY_FACTOR, FEWEST_SECONDS = 3, 0.2  # a short run that takes so many times its share, and so long, saves too little


class Contest:
    """`share` is its part of the error rate and of the budget, among all the conditions."""

    def __init__(
        self, study: Study, stored: StoredHistory, number: int, planned: Sequence[Trial], share: float
    ) -> None:
        self.study, self.stored, self.number, self.planned, self.share = study, stored, number, planned, share
        self.spaces = list(map(Space.of, planned))
        self.stacks = planned[0].stacks
        task = study.plan.shared["task"]
        self.margin: float | None = task.get("margin")
        self.has_budget = task.get("budget") is not None
        self.baseline = baseline_among(planned)
        self._metric = shared_metric(planned)
        self._takes_seeds = takes_seeds(planned)
        self._trials: dict[Hashable, Trial] = {}
        self._checked: set[tuple[object, ...]] = set()
        self._runs: dict[int, Run] = {}

    @property
    def metric(self) -> Metric:
        return replace(self._metric, tested=not self.study.plan.validation_only)

    @property
    def seeds_matter(self) -> bool:
        return self.study.plan.seed_matters and self._takes_seeds

    @property
    def records(self) -> list[Record]:
        """In the order in which they were asked for, whichever ended first."""
        return [record for _, record in sorted(self.stored.records.items()) if record.condition == self.number]

    def candidate(self, order: Order) -> str:
        return self.spaces[order.setting].setting.candidate

    def history(self) -> History:
        settings = [space.setting for space in self.spaces]
        has_short_runs = self.is_timed(short=False) and not self.why_no_short_runs()
        whole = self.failing_when_short() if has_short_runs else {setting.candidate for setting in settings}
        settings = [replace(each, short=1.0) if each.candidate in whole else each for each in settings]
        trainings = []
        for record in self.last_attempts().values():
            loss = self._metric.sign * record.scores[self._metric.val] if record.state == "completed" else math.nan
            trainings.append(Training(record.order, record.state, loss))
        return History(
            settings,
            self.baseline,
            trainings,
            looks=[look for condition, look in self.stored.looks if condition == self.number],
            set_aside=self.set_aside(),
            has_test_score=self.metric.tested,
            seeds_matter=self.seeds_matter,
        )

    def last_attempts(self) -> dict[Hashable, Record]:
        return {identity(record.order): record for record in self.records}

    def failures(self) -> list[Record]:
        """Without short runs that are given up: a script need not work at another length than its own."""
        failed, whole = [record for record in self.records if record.state == "failed"], self.failing_when_short()
        return [
            record
            for record in failed
            if record.order.share == 1 or not (record.is_unscored or self.candidate(record.order) in whole)
        ]

    def failing_when_short(self) -> set[str]:
        """The candidates whose short runs only fail, as they may where a warm-up is longer than they are."""
        states = collections.defaultdict[str, list[str]](list)
        for record in self.records if self.has_budget else ():
            if record.order.share < 1:
                states[self.candidate(record.order)].append(record.state)
        return {name for name, own in states.items() if own.count("failed") == len(own) >= ATTEMPTS}

    def retries(self) -> list[Record]:
        """The failures that are owed another attempt."""
        attempts, last, set_aside = self._failed_attempts(), self.last_attempts(), self.set_aside()
        return [
            record
            for record in self.failures()
            if last[key := identity(record.order)] is record
            and attempts[key] < ATTEMPTS
            and self.candidate(record.order) not in set_aside
        ]

    def set_aside(self) -> list[str]:
        failures = [
            each.order for each in self.records if each.state == "failed" and each.number not in self.stored.forgiven
        ]
        if not failures:
            return []
        scored = {
            self.candidate(each.order) for each in self.records if each.state != "failed" and each.order.share == 1
        }
        unscored = {self.candidate(order) for order in failures if order.share == 1} - scored
        counts = collections.Counter(map(self.candidate, failures))
        names = {name for name in unscored if counts[name] >= MOST_FAILURES}
        attempts = self._failed_attempts()
        untestable = (each for each in failures if each.purpose == "testing" and attempts[identity(each)] >= ATTEMPTS)
        return sorted(names.union(map(self.candidate, untestable)))

    def is_timed(self, *, short: bool) -> bool:
        """The user's code trains in full first, to show whether short runs would be cheap. Ours always are."""
        return self.stacks or self._first_completed(short=short) is not None

    def why_no_short_runs(self) -> str:
        """Empty, while they help."""
        if self.stacks:
            return ""
        if any(record.is_unscored and record.order.share < 1 for record in self.records):
            return "they end before your script gives a score"
        full, short = self._first_completed(short=False), self._first_completed(short=True)
        share = min(space.setting.short for space in self.spaces)
        if full is None or share == 1:
            return ""
        seconds = short.seconds if short else full.startup_seconds or 0
        is_costly = seconds > max(COSTLY_FACTOR * share * full.seconds, FEWEST_SECONDS)
        return (
            f"each would take {seconds:.2g} s or more, and a full one takes {full.seconds:.2g} s" if is_costly else ""
        )

    def at(self, order: Order) -> Trial:
        """The planned trial at the order's numbers."""
        key = order.setting, *order.numbers.items()
        if key not in self._trials:
            self._trials[key] = self.spaces[order.setting].trial(self.planned[order.setting], order.numbers)
        return self._trials[key]

    def check(self, order: Order) -> None:
        """Raises `InputError` if its numbers do not go together, though each is in its range."""
        if (key := (order.setting, *order.numbers.items())) not in self._checked:
            check(self.at(order))
            self._checked.add(key)

    def keeps_folder(self, order: Order) -> bool:
        """Within a budget every full training is worth a look. Without one, six of seven leave only their scores."""
        return order.purpose == "testing" or (self.has_budget and order.share == 1)

    def trial(self, request: Request) -> Trial:
        order, trial = request.order, self.at(request.order)
        tags = {"phase": "screening" if self.has_budget and order.purpose == "tuning" else "final"}
        if order.share < 1:
            trial, tags = shortened(trial, order.share), {"phase": "short"}
        if request.retry:  # which gives it a folder of its own, so the failure's output stays
            tags["retry"] = str(request.retry)
        if self.stacks and not self.keeps_folder(order):
            trial = replace(trial, tuning=True)
        return trial.replicated(order.replicate, **tags)

    def run(self, record: Record) -> Run:
        if record.number not in self._runs:
            self._runs[record.number] = Run(self.trial(record), Folder(self.study.root / str(record.folder)))
        return self._runs[record.number]

    def tests(self, history: History) -> dict[str, list[Run]]:
        """Each candidate's, up to the first that is still training, so that they stay paired."""
        last, found = self.last_attempts(), {}
        for name in history.candidates:
            waiting = [
                each.order.replicate
                for each in self.stored.pending.values()
                if each.condition == self.number and each.order.purpose == "testing"
                if self.candidate(each.order) == name
            ]
            orders = [
                each.order for each in history.tests(name) if each.order.replicate < min(waiting, default=math.inf)
            ]
            found[name] = [self.run(last[identity(order)]) for order in orders]
        return found

    def samples(self, history: History) -> list[Sample]:
        tests = {name: runs for name, runs in self.tests(history).items() if runs}
        return [
            Candidate(name=name, metric=self.metric, trial=runs[0].trial, runs=runs).sample
            for name, runs in tests.items()
        ]

    def _failed_attempts(self) -> collections.Counter[Hashable]:
        counted = (record for record in self.failures() if record.number not in self.stored.forgiven)
        return collections.Counter(identity(record.order) for record in counted)

    def _first_completed(self, *, short: bool) -> Record | None:
        completed = (record for record in self.records if record.state == "completed")
        return next((record for record in completed if (record.order.share < 1) == short), None)


def contests_of(study: Study, stored: StoredHistory) -> list[Contest]:
    groups = by_condition(study.plan.trials)
    return [Contest(study, stored, number, planned, 1 / len(groups)) for number, planned in enumerate(groups)]


def identity(order: Order) -> Hashable:
    return order.purpose, order.setting, order.replicate, order.share, *order.numbers.items()
