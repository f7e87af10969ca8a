"""The findings of a comparison that we trained, however far it has come."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from runner.findings.candidate import Candidate, Comparison
from runner.findings.curves import curves_of
from runner.findings.stored import Condition, Design, Findings, Spending, Standing
from runner.findings.verdicts import across_of, with_scores, with_verdict
from runner.overrides import flatten
from runner.statistics.ranking import ranked


def findings_of(
    comparisons: Sequence[Comparison],
    spending: Spending,
    *,
    task: Literal["compare", "tune"] = "compare",
    outcome: Literal["completed", "failed", "interrupted"] = "completed",
    by_rank: bool = False,
    seed_matters: bool = True,
    notes: Sequence[str] = (),
) -> Findings:
    """`Findings` explains the arguments. Within a budget there is no overall verdict, as finalists differ."""
    is_finished = outcome != "interrupted"
    conditions = [_condition(each, is_finished, seed_matters) for each in comparisons]
    verdicts = [each.verdict for each in comparisons if each.verdict]
    across = None
    if is_finished and spending.budget is None and len(verdicts) == len(comparisons) > 1:
        across = across_of(conditions, verdicts, list(map(source_of, comparisons, conditions)))
    findings = Findings(
        task=task,
        outcome=outcome,
        conditions=conditions,
        across=across,
        by_rank=by_rank,
        seed_matters=seed_matters,
        spending=spending,
        notes=list(notes),
    )
    return replace(findings, recipe=recipe_of(findings))


def recipe_of(findings: Findings) -> dict[str, Any]:
    """The leader's value of each setting that was tuned for any candidate."""
    leader = findings.main.by_name.get(findings.leader or "")
    if leader is None or leader.trial is None:
        return {}
    values = flatten(leader.trial["config"]) | leader.trial["choices"]
    return {key: values[key] for key in findings.main.tuned if key in values}


def _condition(comparison: Comparison, is_finished: bool, seed_matters: bool) -> Condition:
    candidates = _best_first(comparison)
    second = _second_score(candidates)
    condition = Condition(
        name=comparison.name,
        labels=dict(comparison.labels),
        design=_design(candidates[0], comparison.is_tuned_in_each_replicate),
        candidates=[_standing(each, _status(each, is_finished, seed_matters), second) for each in candidates],
        second_score=second,
        worst_score=_worst_score(candidates),
        leader_run=comparison.leader_run.folder.path.name if comparison.leader_run else None,
        has_leader_run_diverged=bool(comparison.leader_run and comparison.leader_run.outcome.state == "diverged"),
    )
    if comparison.verdict:
        condition = with_verdict(condition, comparison.verdict)
    return _with_race(condition, candidates) if is_finished else condition


def _best_first(comparison: Comparison) -> list[Candidate]:
    """By the verdict, unless there are runs that it has not seen: then by the replicates that all have."""
    by_name, verdict = {each.name: each for each in comparison.candidates}, comparison.verdict
    tested = [each for each in by_name.values() if each.runs and not each.is_set_aside]
    if verdict and all(len(by_name[each.name].runs) == len(each.gains) for each in verdict.samples):
        names = list(verdict.by_name)
    elif len(tested) > 1:
        stopped = verdict.stopped if verdict else frozenset()
        shared = min((len(each.runs) for each in tested if each.name not in stopped), default=1)
        samples = ranked([each.sample.first(shared) for each in tested], 0, paired=True)
        names = sorted((sample.name for sample in samples), key=stopped.__contains__)
    else:
        names = []
    return sorted((by_name[name] for name in dict.fromkeys([*names, *by_name])), key=lambda each: each.is_set_aside)


def _status(candidate: Candidate, is_finished: bool, seed_matters: bool) -> str:
    """Where the verdict says nothing of it."""
    if candidate.is_set_aside:
        return "set aside"
    if not (candidate.best or candidate.runs):
        return "not trained" if is_finished else "not trained yet"
    if not seed_matters:
        return "ranked only"
    if not is_finished:
        return "no verdict yet"
    return "no verdict" if candidate.runs else "screened only"


def _standing(candidate: Candidate, status: str, second_score: str | None) -> Standing:
    seconds = [run.outcome.scores[second_score] for run in candidate.completed] if second_score else []
    standing = Standing(
        name=candidate.name,
        status=status,
        best=candidate.best,
        tried=list(candidate.tried),
        is_tuned=candidate.is_tuned,
        is_at_edge=bool(candidate.is_at_edge),
        importance={key: float(share) for key, share in candidate.importance.items()},
        trial=candidate.trial.as_data(),
        seeds=[run.trial.seed for run in candidate.runs],
        second_mean=float(np.mean(seconds)) if seconds else math.nan,
        failed=candidate.failed,
        error=candidate.error,
        runs=[run.folder.path.name for run in candidate.runs],
        tuning_runs=[run.folder.path.name for run in candidate.tuning_runs],
    )
    return with_scores(standing, candidate.sample, maximize=candidate.metric.maximize)


def _design(leader: Candidate, is_tuned_in_each_replicate: bool) -> Design:
    metric, runs = leader.metric, leader.completed
    rows = runs[0].rows if runs else {}
    return Design(
        score=metric.judged,
        maximize=metric.maximize,
        tuning_score=metric.val,
        is_tuned_in_each_replicate=is_tuned_in_each_replicate,
        has_one_split=bool(runs) and runs[0].trial.config["data"].get("replicate") is None,
        has_own_data=leader.trial.config["data"]["_target_"].endswith(".NoData"),
        has_row_scores=any(each is not None for each in leader.sample.rows),
        has_groups=bool(rows) and not np.array_equal(rows["rows"], rows["units"]),
        is_in_time_order=leader.is_in_time_order,
    )


def _second_score(candidates: Sequence[Candidate]) -> str | None:
    """The most telling test score that all the runs have, beside the one that is judged."""
    scores, leader = [run.outcome.scores for each in candidates for run in each.completed], candidates[0]
    for name in [*(metric.test for metric in leader.trial.offered), *scores[0]] if scores else ():
        if name.startswith("test/") and name != leader.metric.judged and all(name in each for each in scores):
            return name
    return None


def _worst_score(candidates: Sequence[Candidate]) -> float:
    metric = candidates[0].metric
    outcomes = [run.outcome for each in candidates for run in each.completed]
    all_scores = [scores for outcome in outcomes for scores in (outcome.scores, outcome.baseline)]
    known = [float(scores[metric.judged]) for scores in all_scores if metric.judged in scores]
    return max(known, key=lambda score: metric.sign * score, default=math.nan)


def _with_race(condition: Condition, candidates: Sequence[Candidate]) -> Condition:
    """Adds the best validation score that every mean curve reaches, and the steps that each takes to that."""
    metric = candidates[0].trial.running_metric
    runs = {each.name: curves_of(each.completed, metric.val) for each in candidates if each.completed}
    curves = {name: (steps, metric.sign * values.mean(axis=0)) for name, (steps, values) in runs.items()}
    if not curves or any(len(steps) < 2 for steps, _ in curves.values()):
        return condition
    loss = max(float(losses.min()) for _, losses in curves.values())
    taken = {name: int(steps[(losses <= loss).argmax()]) + 1 for name, (steps, losses) in curves.items()}
    standings = [replace(each, steps_to_target=taken.get(each.name)) for each in condition.candidates]
    return replace(condition, candidates=standings, target=metric.sign * loss)


def source_of(comparison: Comparison, condition: Condition) -> Hashable:
    """Equal for conditions that we know to be tested on the same rows."""
    if condition.design.has_row_scores and not condition.design.has_own_data:
        return comparison.candidates[0].trial.fingerprint
    return condition.name
