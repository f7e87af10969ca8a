"""Asks a method what to train, trains it, adds it to the history and takes the looks, until the method is done."""

import contextlib
import errno
import itertools
import math
import os
import time
from collections.abc import Sequence
from dataclasses import replace

from runner import masking
from runner.analysis.comparisons.result import ComparisonResult
from runner.analysis.prose.recipe import is_tuned_advised
from runner.comparison import standings
from runner.comparison.budget import KEPT_FOR_THE_REPORT, Budget, as_time, pace
from runner.comparison.contest import MOST_FAILURES, Contest, contests_of
from runner.comparison.outlook import Outlook
from runner.comparison.short import share_of
from runner.comparison.stored import Record, Request, StoredHistory
from runner.findings.candidate import Comparison
from runner.findings.stored import Findings
from runner.methods.budget import importance
from runner.methods.history import History, Judge, Method, Order
from runner.methods.looks import take_look
from runner.records.files import Damaged, StorageError
from runner.records.folder import Outcome
from runner.settings import InputError, TrialFailed
from runner.study.active import ActiveStudy
from runner.study.progress import Ended
from runner.training.trial import Trial
from runner.words import duration

STANDINGS_PAUSE, STANDINGS_SHARE = 5.0, 0.02  # the least seconds between two, and the most of the time that they take
WORTH_SAYING = 60  # seconds of training that are left
EARLIER_STANDS = "The extension tested other settings, which are not shown better, so the earlier answer stands."
_FULL_DISK = os.strerror(errno.ENOSPC), os.strerror(errno.EDQUOT)


class Driver:
    def __init__(self, study: ActiveStudy, method: Method, budget: Budget, outlook: Outlook) -> None:
        self.study, self.method, self.budget, self.outlook = study, method, budget, outlook
        self.stored = StoredHistory(study.made, study.began)
        self.contests = contests_of(study, self.stored)
        self.stacks = self.contests[0].stacks
        self.slots = study.executor.slots(study.plan.trials[0])
        self.overhead = 0.0  # the seconds that the latest batch took beyond its trainings
        self._standings_due = time.monotonic() + STANDINGS_PAUSE
        study.probes.pay = self._pay_for_check

    def run(self) -> ComparisonResult:
        self._take_up()
        found = None if self.study.plan.is_extended else Findings.load(self.study.root)
        if found:  # it has finished, and the method may have changed since
            return ComparisonResult(found, self.study)
        if self.stored.next_number:
            self.study.reopen()
            self.study.check_code()
        else:
            self.study.observer.say("\n".join(self.outlook.sentences))
        has_said_time = False
        for batch in itertools.count():
            began = time.monotonic()
            if not (requests := list(self.stored.pending.values()) or self._order()):
                break
            self._train(requests)
            busy = sum(self.stored.records[each.number].seconds for each in requests) / min(self.slots, len(requests))
            self.overhead = max(time.monotonic() - began - busy, 0)
            if not has_said_time and (batch or not self.stacks):  # our kernels may compile in the first
                has_said_time = self._say_time_left(requests)
        comparisons = [self._conclude(contest, contest.history()) for contest in self.contests]
        if not self.budget.is_limited:
            comparisons = self._with_leaders_runs(comparisons)
        has_failed = any(contest.set_aside() for contest in self.contests)
        result = self._result(comparisons, "failed" if has_failed else "completed")
        return self._earlier_winner(result) or result

    def _take_up(self) -> None:
        """Go on from what earlier commands left: train what is damaged again, and forgive what was set aside."""
        records = [(contest, record) for contest in self.contests for record in contest.records]
        scored = [(contest, record) for contest, record in records if record.state != "failed"]
        for contest, record in scored if not self.stacks else ():
            self.study.probes.note(contest.trial(record), record.scores)
        self.study.start(spared={record.folder for _, record in records if record.state == "failed" and record.folder})
        self.study.train([contest.run(record) for contest, record in scored if record.folder])
        for contest in self.contests:
            names = contest.set_aside() or ([] if _has_a_score(contest) else contest.history().candidates)
            failed = [record for record in contest.records if record.state == "failed"]
            failures = [record for record in failed if contest.candidate(record.order) in names]
            if failures and self._left(contest) >= 1:
                self.study.reopen()
                self.stored.forgive(failures)

    def _order(self) -> list[Request]:
        """The next batch, which is then in the history."""
        wanted = [(contest, order) for contest in self.contests for order in self._wanted(contest)]
        if not wanted:
            return []
        failed = [record for record in self.stored.records.values() if record.state == "failed"]
        requests = [
            Request(number, contest.number, order, retry=sum(each.is_of(contest.number, order) for each in failed))
            for number, (contest, order) in enumerate(wanted, self.stored.next_number)
        ]
        self.stored.add_requests(requests)
        return requests

    def _wanted(self, contest: Contest) -> list[Order]:
        """No limit is left to the method to keep."""
        _require_candidates(contest)
        left = self._left(contest)
        # While nothing has worked, the other candidates come first, to show whether the fault is in all.
        if _has_a_score(contest) and (retries := _within(left, [record.order for record in contest.retries()])):
            return retries
        workers = 1 if self.stacks else math.ceil(self.slots * contest.share)
        while isinstance(asked := self.method.next(history := contest.history(), left, workers), Judge):
            look = take_look(history, asked, contest.samples(history), contest.margin, contest.share)
            self.stored.add_look(contest.number, look)
        if any(order.purpose == "testing" for order in asked):
            _require_trained(contest)
        elif self.budget.is_limited and not (contest.is_timed(short=True) or contest.why_no_short_runs()):
            asked = asked[:workers]
        return _within(left, asked)

    def _left(self, contest: Contest) -> float:
        """The full trainings that this condition may yet have. Conditions get even shares."""
        if not self.budget.is_in_time:
            own = (self.budget.trainings - math.fsum(self.stored.checks)) * contest.share
            return max(round(own - self.stored.spent(contest.number), 9), 0)
        seconds, each = self.budget.seconds_left(self.stored.elapsed), pace(self.stored.records.values())
        if each is None:  # the first trainings are timed
            return self.outlook.expected if seconds > 0 or not self.stored.records else 0
        rounds = max(seconds, 0) * contest.share / (each + self.overhead)
        return math.floor(rounds) * self.slots if rounds >= 1 else rounds

    def _pay_for_check(self, trial: Trial) -> bool:
        cost = share_of(trial)
        if sum(map(self._left, self.contests)) < cost:
            return False
        self.stored.add_check(cost)
        return True

    def _train(self, requests: Sequence[Request]) -> None:
        waiting, kept, unkept = {}, list[Trial](), list[Trial]()
        for request in requests:
            contest = self.contests[request.condition]
            try:
                contest.check(request.order)
            except InputError as error:
                self.stored.add_records([Record(**vars(request), key="", state="failed", error=f"{error}\n")])
                continue
            trial = contest.trial(request)
            waiting[trial.key] = request
            (kept if contest.keeps_folder(request.order) else unkept).append(trial)
        self._say_part(requests)
        label = "Testing" if all(request.order.purpose == "testing" for request in requests) else "Tuning"
        self.study.train(self.study.runs(kept), unkept, label, lambda ended: self._hear(ended, waiting))
        self.study.scratch.discard(keeping=self._still_wanted())

    def _hear(self, ended: Sequence[Ended], waiting: dict[str, Request]) -> None:
        """Called many times a second, with the trials that have ended since."""
        records = [self._record(waiting.pop(each.trial.key), each) for each in ended if each.trial.key in waiting]
        if records:
            self.stored.add_records(records)
        if time.monotonic() >= self._standings_due and self.study.observer.follows_standings:
            began = time.monotonic()
            with contextlib.suppress(Damaged):
                result = self._result([standings.comparison(contest) for contest in self.contests], "interrupted")
                self.study.observer.standings(result.line() if result.leader else "")
            self._standings_due = began + max(STANDINGS_PAUSE, (time.monotonic() - began) / STANDINGS_SHARE)

    def _record(self, request: Request, ended: Ended) -> Record:
        contest, (trial, outcome, folder) = self.contests[request.condition], ended
        _require_usable(trial, outcome, contest, request.order)
        assert outcome.state != "interrupted"
        is_kept = folder is not None and (contest.keeps_folder(request.order) or outcome.state == "failed")
        return Record(
            **vars(request),
            key=trial.key,
            state=outcome.state,
            scores={name: score for name, score in outcome.scores.items() if name.startswith("val/")},
            seconds=round(outcome.seconds, 6),
            startup_seconds=outcome.startup_seconds,
            error=masking.mask(outcome.error) if outcome.error else "",
            is_unscored=outcome.cause == "unscored",
            folder=str(folder.path.relative_to(self.study.root)) if folder and is_kept else None,
            is_reused=not self.stacks and any(each.key == trial.key for each in self.stored.records.values()),
        )

    def _still_wanted(self) -> set[str]:
        """The keys of tuning runs that keep their scratch folder: failures, and those that may yet be chosen."""
        keys = set()
        for contest in self.contests if not self.stacks else ():
            orders = [record.order for record in contest.records]
            tested = {contest.candidate(order): order.replicate for order in orders if order.purpose == "testing"}
            for record in contest.records:
                is_open = record.order.replicate > tested.get(contest.candidate(record.order), -1)
                if record.state == "failed" or (is_open and record.order.share == 1):
                    keys.add(record.key)
        return keys

    def _say_part(self, requests: Sequence[Request]) -> None:
        """Without a budget, of the most that it expects to train."""
        cost = sum(request.order.share for request in requests)
        if self.budget.is_in_time:
            done, whole = self.stored.elapsed, self.budget.seconds
            cost *= (pace(self.stored.records.values()) or 0) / min(self.slots, len(requests))
        else:
            done = sum(record.order.share for record in self.stored.records.values()) + sum(self.stored.checks)
            whole = max(self.outlook.expected, done + cost)
        self.study.observer.part(done / whole, (done + cost) / whole)

    def _say_time_left(self, requests: Sequence[Request]) -> bool:
        """Whether that could be told from this batch. Short runs may be mostly start-up."""
        records = [self.stored.records[each.number] for each in requests if each.order.share == 1]
        if (each := pace(records)) is None:
            return False
        seconds = each * (self.outlook.expected - sum(record.cost for record in self.stored.records.values()))
        if not self.budget.is_in_time and seconds / self.slots > WORTH_SAYING:
            self.study.observer.say(f"At this pace, the rest takes {duration(seconds / self.slots)}")
        return True

    def _earlier_winner(self, latest: ComparisonResult) -> ComparisonResult | None:
        """Settings that were shown better than today's stay the answer, unless an extension's are shown so too."""
        if latest.findings.task != "tune" or is_tuned_advised(latest.findings.main):
            return None
        (contest,) = self.contests
        history = contest.history().before_restart()
        while history:
            result = self._result([self._conclude(contest, history)], latest.findings.outcome, EARLIER_STANDS)
            if is_tuned_advised(result.findings.main):
                return result
            history = history.before_restart()
        return None

    def _conclude(self, contest: Contest, history: History) -> Comparison:
        trained = {history.candidate(each.order) for each in history.trainings}
        if self.budget.is_in_time and set(history.candidates) - {history.baseline} - trained:
            rest = self.outlook.expected * ((pace(self.stored.records.values()) or 0) + self.overhead) / self.slots
            least = as_time((self.stored.elapsed + rest) / (1 - KEPT_FOR_THE_REPORT))
            extend = self.study.extend_command(f"task.budget={least}")
            raise InputError(f"the time ran out before every candidate had been trained. To go on: {extend}")
        _require_trained(contest)
        self.study.scratch.discard(
            keeping={each.key for each in self.stored.records.values() if each.state == "failed"}
        )
        found = standings.comparison(contest, history, self.method.best(history))
        if not self.budget.is_limited:
            return found
        weighed = [
            replace(each, importance=importance(history, each.name)) if each.best and each.best.others else each
            for each in found.candidates
        ]
        return replace(found, candidates=weighed)

    def _with_leaders_runs(self, comparisons: Sequence[Comparison]) -> list[Comparison]:
        """Each leader once more, on the plain split, for a model and a schedule to use."""
        leaders = {}
        for place, found in enumerate(comparisons):
            if found.verdict:
                leader = next(each for each in found.candidates if each.name == found.verdict.leader)
                leaders[place] = leader.trial.replicated(None, phase="leader")
        trained = self.study.answered(self.study.run(list(leaders.values()), "Training the leader"))
        runs = dict(zip(leaders, trained, strict=True))
        return [replace(found, leader_run=runs.get(place)) for place, found in enumerate(comparisons)]

    def _result(self, comparisons: Sequence[Comparison], outcome: standings.Ending, *notes: str) -> ComparisonResult:
        runs = [run for found in comparisons for each in found.candidates for run in (*each.runs, *each.tuning_runs)]
        found = standings.findings(self.contests, comparisons, outcome)
        return ComparisonResult(replace(found, notes=[*notes, *found.notes]), self.study, runs)


def _within(left: float, orders: Sequence[Order]) -> list[Order]:
    costs = itertools.accumulate(order.share for order in orders)
    return [order for order, cost in zip(orders, costs, strict=True) if round(cost, 9) <= left]


def _has_a_score(contest: Contest) -> bool:
    return any(record.state != "failed" for record in contest.records)


def _require_candidates(contest: Contest) -> None:
    failures = [record for record in contest.failures() if record.number not in contest.stored.forgiven]
    if not failures:
        return
    names, failing = set(contest.history().candidates), {contest.candidate(record.order) for record in failures}
    if len(names) < 2 or (len(failures) >= MOST_FAILURES and names <= failing and not _has_a_score(contest)):
        raise _failed(
            contest, [record for record in failures if contest.candidate(record.order) not in names] or failures
        )


def _require_trained(contest: Contest) -> None:
    if contest.records and not any(record.state == "completed" for record in contest.records):
        if failures := contest.failures():
            raise _failed(contest, failures)
        raise TrialFailed("nothing trained: every candidate diverged at every rate. Lower optimizer.lr")


def _failed(contest: Contest, failures: Sequence[Record]) -> TrialFailed:
    last = failures[-1]
    return TrialFailed(f"{last.error}{contest.at(last.order).name} failed, as did {len(failures) - 1} more trial(s)")


def _require_usable(trial: Trial, outcome: Outcome, contest: Contest, order: Order) -> None:
    """A full disk is no fault of a candidate's, so it is not held against it."""
    if outcome.state == "failed" and any(words in outcome.error for words in _FULL_DISK):
        raise StorageError(f"{trial.name} failed on a full disk. Free some space")
    if outcome.state == "completed" and order.purpose == "testing" and contest.metric.judged not in outcome.scores:
        raise InputError(f"{trial.name} gave no {contest.metric.judged}, though other trials did")
