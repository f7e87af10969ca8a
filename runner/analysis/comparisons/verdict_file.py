"""verdict.json, as docs/results.md describes it. It is for users' programs; we read findings.json."""

import math
import statistics
from collections.abc import Callable, Iterable
from typing import Any

from runner.analysis.comparisons.tables import known, overall_table, pair_row
from runner.analysis.prose.across import changes
from runner.analysis.prose.recipe import is_tuned_advised
from runner.analysis.standings import others_of, rate_of, rates_tried
from runner.findings.stored import TODAY, TUNED, Condition, Findings, Standing, Tried

NAME = "verdict.json"


def verdict_data(findings: Findings, words: Callable[[Condition], dict[str, Any]]) -> dict[str, Any]:
    """`words` gives a condition's sentences and command."""
    verdicts = {each.name: _condition(findings, each) | words(each) for each in findings.conditions}
    data = verdicts[findings.main.name] | {"leader": findings.leader}
    if findings.source and findings.across:  # no data set gives a model, so none speaks for all
        data = {key: data[key] for key in ("metric", "maximize", "leader", "baseline")}
    if findings.main.labels:
        data |= {"conditions": list(verdicts.values()), "summary": changes(findings.conditions)}
    if findings.across:
        data["overall"] = overall_table(findings.across).rows
    if spending := findings.spending:
        data |= {"recipe": findings.recipe, "spent": spending.spent, "launches": spending.launches}
        if findings.has_budget:
            data |= {"budget": spending.budget, "spent_on": spending.spent_on}
    if findings.task == "tune":
        data["advised"] = TUNED if is_tuned_advised(findings.main) else TODAY
    return data


def _condition(findings: Findings, condition: Condition) -> dict[str, Any]:
    return {
        "metric": condition.design.score,
        "maximize": condition.design.maximize,
        "paired": condition.design.paired,
        "margin": condition.margin,
        "leader": condition.leader.name,
        "target": condition.target,
        "condition": {column: str(cell) for column, cell in condition.labels.items()},
        "baseline": condition.baseline,
        "most_cost": condition.cost,
        "candidates": [_candidate(findings, condition, each) for each in condition.candidates],
        "pairs": list(map(pair_row, condition.pairs)),
    }


def _candidate(findings: Findings, condition: Condition, standing: Standing) -> dict[str, Any]:
    scores = [condition.worst_score if math.isnan(score) else score for score in standing.scores]
    has_stand_ins = standing.diverged and not findings.source
    data: dict[str, Any] = {
        "name": standing.name,
        "settings": standing.best.settings if findings.source and standing.best else others_of(condition, standing),
        "seeds": standing.seeds,
        "scores": list(map(known, scores)),
        "mean": known(statistics.fmean(scores) if has_stand_ins else standing.mean),
        "diverged": standing.diverged,
    }
    if findings.source:
        return data
    rates = rates_tried(standing)
    data |= {
        "lr": rate_of(condition, standing),
        "lr_at_edge": standing.is_at_edge,
        "tuning": _by_rate(rates),
        "diverged_rates": [each.rate for each in rates if each.diverged],
        "steps_to_target": standing.steps_to_target,
        "failed": standing.failed,
        "error": standing.error,
    }
    if findings.has_budget:
        data |= {
            "tested": standing.name in condition.judged,
            "screening": known(standing.tuning_score),
            "short_runs": _by_rate(each for each in standing.tried if each.share < 1),
            "tried": [vars(each) | {"score": known(each.score)} for each in standing.tried],
            "importance": standing.importance,
        }
    return data


def _by_rate(tried: Iterable[Tried]) -> list[tuple[float | None, float | None]]:
    return [(each.rate, known(each.score)) for each in sorted(tried, key=lambda each: each.rate or 0)]
