"""All that a comparison with a budget has trained, gone through again from its journal. Nothing new is trained."""

import contextlib
import math
from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import cast

from runner.analysis.budget_result import BudgetResult
from runner.analysis.scoreboard import Prospect, Scoreboard, Spending
from runner.analysis.so_far_result import SoFarResult
from runner.records.files import Damaged
from runner.records.folder import Outcome
from runner.records.journal import Batch, Journal, Order
from runner.study.study import Study
from runner.tasks.budget.condition import ConditionSearch, Ended
from runner.tasks.budget.limits import Budget, Pace, as_time
from runner.tasks.budget.search import Purpose, Recipe, Training
from runner.training.run import Run
from runner.training.trial import Trial

FIRST_TEST = 10  # the trainings beyond screening with which two finalists get three or four seeds each


class Account:
    def __init__(self, study: Study, conditions: Sequence[ConditionSearch], budget: float | str) -> None:
        self.study, self.conditions, self.budget, self.limit = study, conditions, budget, Budget.of(budget)
        self.journal, self.stage = Journal(study.made), len(study.plan.stages)
        study.made.refresh()  # while another process trains, the record must be no older than the journal
        self.pace = Pace(len(conditions))
        self.errors: dict[str, str] = {}  # of the trials that failed, by name
        # An extension that was refused leaves the plan as it was, and perhaps a batch that never began.
        self.journal.batches = [batch for batch in self.journal.batches if batch.stage <= self.stage]

    @property
    def is_finished(self) -> bool:
        return self.journal.finished_stage == self.stage

    @property
    def begun(self) -> Batch | None:
        return next((batch for batch in self.journal.batches[-1:] if batch.state == "begun"), None)

    @property
    def overheads(self) -> dict[str, Fraction]:
        """What was spent outside the search."""
        lost = [cost for batch in self.journal.batches if batch.state == "lost" for cost in self.costs(batch.orders)]
        return {"checks": sum(map(Fraction, self.journal.checks), Fraction(0)), "failures": sum(lost, Fraction(0))}

    def spent_by(self, each: ConditionSearch) -> Fraction:
        """Conditions get even shares of the budget, and of what is spent outside the search."""
        return sum(each.search.spent.values()) + sum(self.overheads.values(), Fraction(0)) / len(self.conditions)

    def costs(self, orders: Sequence[Order]) -> list[Fraction]:
        return [self.conditions[order.condition].search.cost(training_of(order)) for order in orders]

    def trial(self, order: Order) -> Trial:
        return self.conditions[order.condition].trial(training_of(order))

    def result(self) -> BudgetResult:
        return BudgetResult(self.study, self.scoreboards(), self._runs(), self.spending(), self.errors)

    def so_far(self) -> SoFarResult:
        self.replay()
        self.tell_begun()
        return SoFarResult(self.study, self.scoreboards(), self._runs(), self.spending())

    def _runs(self) -> list[Run]:
        return [run for each in self.conditions for run in each.runs]

    def replay(self) -> None:
        for batch in self.journal.batches:
            if batch.state == "done":
                self.tell(batch, self.ask(batch))
            if batch.left is not None:
                self.close(batch.left)

    def ask(self, batch: Batch, label: str = "Training") -> dict[int, Ended]:
        """How each of a batch ended, by place. An active study trains what it lacks, but never one that has failed."""
        trials = {place: self.trial(order) for place, order in enumerate(batch.orders)}
        is_full = [cost == 1 for cost in self.costs(batch.orders)]
        ended = dict.fromkeys(trials, Ended({}))
        # The study learns what the user's code gives from the scores of its first trials, whatever their length.
        searching = [place for place in trials if batch.orders[place].purpose == "rates" and place not in batch.errors]
        found = self.study.scores([trials[place] for place in searching], label) if searching else []
        for place, scores in zip(searching, found, strict=True):
            if isinstance(scores, Mapping):
                ended[place] = Ended(scores)
            else:
                batch.errors[place] = scores.outcome.error
        kept = [place for place in trials if is_full[place] and place not in batch.errors]
        for place, run in zip(kept, self.study.run([trials[place] for place in kept], label), strict=True):
            if run.outcome.state == "failed":
                batch.errors[place] = run.outcome.error
            else:
                self.study.require([run.trial])
                ended[place] = Ended(run.outcome.scores, run)
        for place in batch.errors:
            if batch.orders[place].purpose == "testing":  # it keeps its place among the seeds, as a loss
                ended[place] = Ended({}, self.study.stored_run(trials[place]))
        return ended

    def outcomes(self, batch: Batch) -> dict[int, Outcome]:
        """Of those in a batch that have ended, by place."""
        found = {}
        for place, order in enumerate(batch.orders):
            with contextlib.suppress(Damaged):  # it will be trained again
                outcome = self.study.stored_outcome(self.trial(order))
                if outcome.state != "interrupted":
                    found[place] = outcome
        return found

    def tell(self, batch: Batch, ended: Mapping[int, Ended], *, is_whole: bool = True) -> None:
        for number, each in enumerate(self.conditions):
            own = {place: order for place, order in enumerate(batch.orders) if order.condition == number}
            each.tell({training_of(own[place]): ended[place] for place in own if place in ended}, is_whole=is_whole)
        self.errors |= {self.trial(batch.orders[place]).name: error for place, error in batch.errors.items()}
        if is_whole:
            self.pace.note(batch, self.costs(batch.orders))

    def tell_begun(self) -> None:
        """Take in what has ended of the batch under way. A finalist's seeds count up to the first that has not."""
        if (batch := self.begun) is None:
            return
        outcomes, ended, waiting = self.outcomes(batch), {}, set()
        for place, (order, cost) in enumerate(zip(batch.orders, self.costs(batch.orders), strict=True)):
            finalist = (order.condition, order.setting) if order.purpose == "testing" else place
            if finalist in waiting or (place not in outcomes and place not in batch.errors):
                waiting.add(finalist)
                continue
            run = self.study.stored_run(self.trial(order)) if cost == 1 and order.purpose != "rates" else None
            ended[place] = Ended(outcomes[place].scores if place in outcomes else {}, run)
        self.tell(batch, ended, is_whole=False)

    def close(self, left: Sequence[int]) -> None:
        for each, trainings in zip(self.conditions, left, strict=True):
            each.final.close(trainings)

    def spending(self) -> Spending:
        spent_on: dict[str, float] = {}
        for each in self.conditions:
            for purpose, cost in each.search.spent.items():
                spent_on[purpose] = spent_on.get(purpose, 0) + float(cost)
        spent_on |= {purpose: float(cost) for purpose, cost in self.overheads.items()}
        shares = [setting.short for each in self.conditions for setting in each.search.settings]
        return Spending(
            budget=self.budget,
            spent=float(sum(map(self.spent_by, self.conditions))),
            spent_on=spent_on,
            seconds=self.journal.seconds,
            most_seconds=self.limit.seconds,
            has_short_runs=min(shares) < 1,
        )

    def scoreboards(self) -> list[Scoreboard]:
        boards = [each.scoreboard() for each in self.conditions]
        for each, board in zip(self.conditions, boards, strict=True):
            board.prospects = self._prospects(each, board) if self.is_finished else []
        return boards

    def _prospects(self, each: ConditionSearch, board: Scoreboard) -> list[Prospect]:
        waiting, final = each.search.waiting(), each.final
        if board.comparison is None:
            return [Prospect("test", waiting[0], self._budget_with(each, FIRST_TEST))] if len(waiting) > 1 else []
        if not final.is_open:
            return [Prospect("test", name, self._budget_with(each, final.seeds)) for name in waiting[:1]]
        return [
            Prospect("decide", pair.name, self._budget_with(each, final.trainings_to(pair.replicates)))
            for pair in board.comparison.standings.open_pairs
            if pair.replicates and pair.replicates <= final.most_seeds
        ]

    def _budget_with(self, each: ConditionSearch, trainings: int) -> int | str:
        """The budget that would give a condition so many more, and leave one to check the user's code."""
        if self.limit.seconds and self.pace.is_known:
            return as_time(self.journal.seconds + 1.1 * (trainings + 1) * self.pace.seconds_each())
        return math.floor((self.spent_by(each) + trainings) * len(self.conditions)) + 2


def training_of(order: Order) -> Training:
    return Training(cast(Purpose, order.purpose), Recipe(order.setting, order.rung), order.replicate)


def order_of(condition: int, training: Training) -> Order:
    return Order(condition, training.purpose, *training.recipe, training.replicate)
