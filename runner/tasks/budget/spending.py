"""Spends what is left of a budget: asks the search for batches, has the study train them, and keeps the journal."""

import math
import time
from collections.abc import Sequence
from fractions import Fraction

from runner.records.journal import Batch, Order
from runner.settings import InputError, TrialFailed
from runner.study.active import ActiveStudy
from runner.tasks.budget.account import Account, order_of
from runner.tasks.budget.lengths import Lengths
from runner.tasks.budget.limits import as_time, makespan
from runner.tasks.budget.search import Search
from runner.training.trainers import trainer_of
from runner.training.trial import SHORTENED, Trial

LABELS = {"rates": "Finding rates", "screening": "Screening", "tuning": "Tuning", "testing": "Testing on fresh seeds"}
KEPT_FOR_THE_REPORT, MOST_KEPT = 0.1, 30  # of a time limit, as a share and in seconds


def least_budget(searches: Sequence[Search]) -> int:
    """The least that is fair: three rates for every setting, a full run of every candidate, and one more to climb."""
    return math.ceil(len(searches) * max(sum(map(search.cost, search.owed())) + 1 for search in searches))


def too_small(budget: float | str, least: int | str) -> str:
    return (
        f"task.budget={budget} is too small for a fair answer, which tries three rates for every setting and trains "
        f"every candidate in full. The least that would do is task.budget={least}"
    )


class Spender:
    def __init__(self, study: ActiveStudy, account: Account) -> None:
        self.study, self.account, self.journal = study, account, account.journal
        self.trainer = trainer_of(study.plan.trials[0])
        self.workers = study.executor.slots(study.plan.trials[0])
        self.began = time.time() - self.journal.seconds if self.journal.batches else study.began
        self.is_first_batch = True
        self._read_standings = study.ticker.read

    def spend(self) -> None:
        account = self.account
        self.study.probes.pay = self._pay_for_check
        self.study.ticker.read = self._standings
        if account.begun:  # before the study makes its failed trials ready for another try
            self._note_errors(account.begun)
        account.replay()
        while not account.is_finished:
            batch = account.begun or self._next_batch()
            if batch is None:
                self._finish()
            else:
                self.study.show_standings()
                self._train(batch)
        self.study.vouch()

    def _next_batch(self) -> Batch | None:
        if self.account.limit.seconds is None:
            self._require_fair_count()
        else:
            self._require_fair_time()
        workers = 1 if self.trainer.stacks else self._one_round
        orders = []
        for number, (each, left) in enumerate(zip(self.account.conditions, self._left(), strict=True)):
            trainings = each.search.next_batch(left, workers, self._most_at_once(left))
            orders += [order_of(number, training) for training in trainings]
        if not orders or not self._ends_in_time(orders):
            if self._owed():
                raise self._out_of_time()
            return None
        self.journal.batches.append(Batch(orders, self.account.stage, self.workers))
        self._save()
        return self.account.begun

    def _train(self, batch: Batch) -> None:
        account, began = self.account, time.time()
        try:
            ended = account.ask(batch, LABELS[batch.orders[0].purpose])
        except BaseException:
            self._note_errors(batch)
            self._save()
            raise
        outcomes = account.outcomes(batch)
        self.study.discard([account.trial(order) for order in batch.orders])
        self.is_first_batch = False
        if len(batch.errors) == len(batch.orders) and not self._may_all_fail(batch):
            batch.state = "lost"
            self._save()
            raise TrialFailed(
                f"{batch.errors[0]}{account.trial(batch.orders[0]).name} failed, as did every trial beside it. They "
                "count against the budget, and the rest of it is kept"
            )
        batch.seconds = [0.0] * len(batch.orders)
        for place, outcome in outcomes.items():
            batch.seconds[place] = outcome.seconds if outcome.state == "completed" else 0.0
        batch.overhead = max(time.time() - began - makespan(batch.seconds, self.workers), 0)
        account.tell(batch, ended)
        batch.state = "done"
        self._save()

    def _may_all_fail(self, batch: Batch) -> bool:
        """A search for a rate is meant to go too far, and a script may crash there. So may one or two, by bad luck."""
        has_worked = any(each.state == "done" for each in self.journal.batches)
        return has_worked and (len(batch.orders) < 3 or batch.orders[0].purpose in ("rates", "tuning"))

    def _finish(self) -> None:
        for each in self.account.conditions:
            if not each.search.waiting() and not each.search.finalists:
                raise TrialFailed("nothing trained: every candidate diverged or failed. Lower optimizer.lr")
        last = self.journal.batches[-1]
        if last.left is None:
            last.left = [math.floor(left) for left in self._left()]
            self.account.close(last.left)
        self.journal.finished_stage = self.account.stage
        self._save()

    def _note_errors(self, batch: Batch) -> None:
        for place, outcome in self.account.outcomes(batch).items():
            if outcome.state == "failed":
                batch.errors[place] = outcome.error

    def _standings(self) -> str:
        """The time is saved first, so that the line has it, and so that a command which is killed is charged for it."""
        if self.account.limit.seconds is not None:
            self._save()
        return self._read_standings()

    def _save(self) -> None:
        self.journal.seconds = time.time() - self.began
        self.journal.save()

    def _owed(self) -> list[Order]:
        conditions = enumerate(self.account.conditions)
        return [order_of(number, training) for number, each in conditions for training in each.search.owed()]

    def _left(self) -> list[Fraction]:
        """The trainings that each condition may yet have."""
        account, conditions = self.account, self.account.conditions
        if account.limit.trainings is not None:
            share = (account.limit.trainings - self._kept_for_a_check()) / len(conditions)
            return [share - account.spent_by(each) for each in conditions]
        affordable = account.pace.trainings_in(self._seconds_left()) if account.pace.is_known else 0
        left = []
        for each in conditions:  # until a full run has been timed, the pace may be far too gloomy
            owed = sum(map(each.search.cost, each.search.owed()), Fraction(0))
            left.append(max(Fraction(affordable), owed + 1 if owed else Fraction(0)))
        return left

    def _kept_for_a_check(self) -> Fraction:
        """Before it adds to stored scores, a command sees that the user's code still gives one of them."""
        shortest = min(setting.short for each in self.account.conditions for setting in each.search.settings)
        will_check = self.is_first_batch and bool(self.journal.batches) and self.trainer.runs_users_code
        return shortest if will_check and shortest < 1 else Fraction(0)

    def _pay_for_check(self, trial: Trial) -> bool:
        account = self.account
        cost = Lengths.of(trial).share if SHORTENED in trial.config else Fraction(1)
        if account.limit.trainings is not None:
            promised = [*(account.begun.orders if account.begun else ())]
            if all(order.purpose == "rates" for order in promised):
                promised += [order for order in self._owed() if order.purpose == "screening"]
            done = [order for batch in self.journal.batches if batch.state == "done" for order in batch.orders]
            spent = sum(account.costs([*done, *promised])) + sum(account.overheads.values())
            if spent + cost > account.limit.trainings:
                return False
        elif account.pace.is_known and cost * account.pace.seconds_each() * account.pace.workers > self._seconds_left():
            return False
        self.journal.checks.append(str(cost))
        self._save()
        return True

    def _require_fair_count(self) -> None:
        """It was fair when it was planned, but candidates may have been added since, or trials lost."""
        conditions, least = self.account.conditions, 0
        for each, left in zip(conditions, self._left(), strict=True):
            owed = sum(map(each.search.cost, each.search.owed()))
            if owed and owed > left:
                least = max(least, math.ceil((self.account.spent_by(each) + owed + 1) * len(conditions)))
        if least:
            raise InputError(f"{too_small(self.account.budget, least)}, which `extend` takes")

    def _seconds_left(self) -> float:
        limit = self.account.limit.seconds or math.inf
        return limit - min(KEPT_FOR_THE_REPORT * limit, MOST_KEPT) - (time.time() - self.began)

    def _most_at_once(self, left: Fraction) -> int | None:
        """Under a time limit a batch takes at most half of what is left, so that a wrong guess can be put right."""
        if self.account.limit.seconds is None:
            return None
        rounds = math.floor(left / 2 / self._one_round) if self.account.pace.is_known else 1
        return max(rounds, 1) * self._one_round

    @property
    def _one_round(self) -> int:
        """The trainings of each condition that keep all the workers busy."""
        return math.ceil(self.workers / len(self.account.conditions))

    def _ends_in_time(self, orders: Sequence[Order]) -> bool:
        pace = self.account.pace
        if self.account.limit.seconds is None or not self.journal.batches:
            return True
        seconds = pace.seconds_for(orders, self.account.costs(orders)) if pace.is_known else pace.overhead
        return seconds <= self._seconds_left()

    def _require_fair_time(self) -> None:
        owed, pace = self._owed(), self.account.pace
        if not owed or not pace.is_known:
            return
        if pace.seconds_for(owed, self.account.costs(owed), at_best=True) > self._seconds_left():
            raise self._out_of_time()

    def _out_of_time(self) -> InputError:
        owed, pace = self._owed(), self.account.pace
        seconds = len(owed) * pace.overhead
        if pace.is_known:
            seconds = pace.seconds_for(owed, self.account.costs(owed)) + 2 * pace.seconds_each() * pace.workers
        least = as_time((time.time() - self.began + seconds) / (1 - 2 * KEPT_FOR_THE_REPORT))
        extend = self.study.extend_command(f"task.budget={least}")
        return InputError(f"at the pace so far, {too_small(self.account.budget, least)}. To go on: {extend}")
