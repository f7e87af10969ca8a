"""A comparison's findings, as a function of its history. No method is asked, so a stopped one reads as it stood."""

import collections
import math
import statistics
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Literal, TypeAlias

from runner.comparison.budget import Budget
from runner.comparison.contest import Contest, contests_of
from runner.comparison.planning import name_of
from runner.comparison.stored import Record, StoredHistory
from runner.findings.candidate import Candidate, Comparison
from runner.findings.stored import Findings, Spending, Tried
from runner.findings.trained import findings_of
from runner.methods.history import RATE, History, Order
from runner.methods.looks import verdict_at
from runner.study.study import Study

Ending: TypeAlias = Literal["completed", "failed", "interrupted"]


def standings(study: Study) -> Findings:
    """Those of a comparison that has not finished."""
    contests = contests_of(study, StoredHistory(study.made))
    return findings(contests, [comparison(contest) for contest in contests], "interrupted")


def findings(
    contests: Sequence[Contest],
    comparisons: Sequence[Comparison],
    outcome: Ending,
) -> Findings:
    plan = contests[0].study.plan
    reasons = [reason for contest in contests if (reason := contest.why_no_short_runs())]
    for contest in contests:
        reasons += [f"those of {name} fail" for name in sorted(contest.failing_when_short() - {*contest.set_aside()})]
    return findings_of(
        comparisons,
        _spending(contests),
        task="tune" if plan.task_name == "Tune" else "compare",
        outcome=outcome,
        by_rank=bool(plan.shared["task"].get("conditions")),
        seed_matters=all(contest.seeds_matter for contest in contests),
        notes=[f"The search did without short runs: {reason}." for reason in dict.fromkeys(reasons)],
    )


def comparison(contest: Contest, history: History | None = None, best: Mapping[str, Order] | None = None) -> Comparison:
    """`best` is the method's advice, most promising first. Until it has any, the best so far stands in."""
    history = history or contest.history()
    best = _best_so_far(contest, history) if best is None else best
    tests, last = contest.tests(history), {record.number for record in contest.last_attempts().values()}
    failures = [record for record in contest.failures() if record.number in last]
    is_nested = not contest.has_budget and history.has_test_score
    candidates = []
    for name in dict.fromkeys([*best, *(setting.candidate for setting in history.settings)]):
        planned = next(trial for trial in contest.planned if trial.tags["candidate"] == name)
        errors = [record.error for record in failures if contest.candidate(record.order) == name]
        candidate = Candidate(
            name=name,
            metric=contest.metric,
            trial=replace(planned, space={}),
            runs=tests.get(name, []),
            is_tuned=any(setting.ranges for setting in history.settings if setting.candidate == name),
            failed=len(errors),
            error=errors[-1] if errors else "",
            is_set_aside=name in history.set_aside,
        )
        candidates.append(_with_tuning(candidate, contest, best[name], is_nested) if name in best else candidate)

    looks, verdict = history.standing_looks, None
    judged = [each.sample for each in candidates if each.runs and looks and each.name in looks[-1].counts]
    if len(judged) > 1 and history.seeds_matter:
        verdict = verdict_at(looks, judged, contest.margin, history.baseline, contest.share)
    labels = contest.spaces[0].labels
    return Comparison(
        candidates=candidates,
        verdict=verdict,
        name=name_of(labels),
        labels=labels,
        is_tuned_in_each_replicate=is_nested,
    )


def _with_tuning(candidate: Candidate, contest: Contest, best: Order, is_nested: bool) -> Candidate:
    own = [record for record in contest.last_attempts().values() if contest.candidate(record.order) == candidate.name]
    tuning = [record for record in own if record.order.purpose == "tuning"]
    groups = _by_numbers(tuning)
    if is_nested:  # a mean over a few replicates cannot be set beside one over all
        replicates = len({record.order.replicate for record in tuning})
        groups = [group for group in groups if 2 * len(group) >= replicates]
    at_best = [record for record in tuning if record.order.is_like(best)]
    at_best = at_best or [record for record in own if record.order.is_like(best)]
    longest = max(_by_numbers(at_best), key=lambda group: group[0].order.share, default=[])

    full = [group[0].order for group in groups if group[0].order.share == 1 and RATE in group[0].order.numbers]
    rates = [order.numbers[RATE] for order in full if order.setting == best.setting or contest.has_budget]
    kept = [record for record in tuning if record.folder and record.state != "failed"]
    return replace(
        candidate,
        trial=contest.at(best),
        best=_tried(contest, best, longest),
        tried=[_tried(contest, group[0].order, group) for group in groups],
        tuning_runs=[contest.run(each) for each in sorted(kept, key=lambda each: not each.order.is_like(best))],
        is_at_edge=len(set(rates)) > 1 and best.numbers.get(RATE) in (min(rates), max(rates)),
    )


def _by_numbers(records: Sequence[Record]) -> list[list[Record]]:
    """The trainings that differ only in their replicate, in order of their settings and numbers."""
    groups = collections.defaultdict[tuple[float, ...], list[Record]](list)
    for record in records:
        groups[record.order.setting, record.order.share, *record.order.numbers.values()].append(record)
    return [groups[key] for key in sorted(groups)]


def _tried(contest: Contest, order: Order, records: Sequence[Record]) -> Tried:
    trial, states = contest.at(order), collections.Counter(record.state for record in records)
    settings = {key: trial.settings[key] for key in trial.tags.get("tuned", "").split()}
    if any(RATE in space.setting.ranges for space in contest.spaces):
        settings[RATE] = f"{trial.config['optimizer']['lr']:.12g}"
    scores = [record.scores[contest.metric.val] for record in records if record.state == "completed"]
    score = statistics.fmean(scores) if scores else math.nan
    return Tried(settings, score, len(records), states["diverged"], states["failed"], order.share)


def _best_so_far(contest: Contest, history: History) -> dict[str, Order]:
    """For each candidate, what it was tested at most often, or else its best in the longest runs."""
    completed = [record for record in contest.records if record.state == "completed"]
    metric, tested = contest.metric, collections.Counter[Hashable]()
    for order, state, _ in (each for name in history.candidates for each in history.tests(name)):
        tested[order.setting, *order.numbers.values()] += state == "completed"

    def standing(record: Record) -> tuple[float, ...]:
        order = record.order
        return -tested[order.setting, *order.numbers.values()], -order.share, metric.sign * record.scores[metric.val]

    best: dict[str, Order] = {}
    for record in sorted(completed, key=standing):
        best.setdefault(contest.candidate(record.order), record.order)
    return best


def _spending(contests: Sequence[Contest]) -> Spending:
    stored, given = contests[0].stored, contests[0].study.plan.shared["task"].get("budget")
    costs = collections.defaultdict[str, list[float]](list)
    for record in stored.records.values():
        purpose = "short runs" if record.order.share < 1 else record.order.purpose
        costs["failures" if record.state == "failed" else purpose].append(record.cost)
    costs["checks"] = stored.checks
    spent_on = {purpose: round(math.fsum(each), 9) for purpose, each in costs.items() if any(each)}
    spent = round(sum(spent_on.values()), 9)
    budget = Budget.of(given)
    return Spending(
        spent=spent if budget.is_limited else round(spent),
        spent_on=spent_on,
        launches=sum(cost > 0 for each in costs.values() for cost in each),
        budget=given,
        seconds=stored.seconds,
        most_seconds=budget.seconds if budget.is_in_time else None,
    )
