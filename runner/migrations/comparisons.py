"""The findings of a comparison that format 1, 2 or 3 stored, from its verdict.json, its tables and its trials.

Its verdicts are taken as they were stored. Its search is not run again, and tuning.jsonl, which holds only hashes, is
only counted. A comparison that was stopped has no verdict.json, so its standings are those of its finished trials.
"""

import collections
import math
import re
import statistics
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from runner.findings.candidate import Candidate, Comparison
from runner.findings.stored import RATE, Findings, Spending, Tried
from runner.findings.trained import findings_of, recipe_of, source_of
from runner.metrics import Metric
from runner.migrations import verdicts
from runner.overrides import flatten
from runner.records.files import Damaged, read_json
from runner.records.folder import numbered_folders
from runner.study.plan import Plan
from runner.training.run import Run
from runner.training.trial import Trial

_STOPPED = (
    "An earlier release began this comparison, and only that release can finish it. These are the standings of the "
    "trials that it finished."
)


def findings_of_folder(root: Path, plan: Plan | None) -> Findings | None:
    """`plan` is None for the folder of `judge`. None if that holds no verdict."""
    stored = read_json(root / "verdict.json")
    try:
        if plan is None:
            return verdicts.judged(root, stored) if stored else None
        return _trained(root, plan, None if _is_being_extended(root) else stored)
    except (KeyError, IndexError, TypeError) as error:
        raise Damaged(f"{root} is damaged: its verdict.json does not fit its other files ({error!r})") from None


def _is_being_extended(root: Path) -> bool:
    """An extension that was stopped left the earlier verdict.json, but took the summary away."""
    return not (root / "summary.json").exists() and bool((read_json(root / "plan.json") or {}).get("stages"))


def _trained(root: Path, plan: Plan, stored: dict[str, Any] | None) -> Findings:
    task = plan.shared["task"]
    planned = _by_candidate(plan.trials)
    runs = collections.defaultdict[tuple[str, str], list[Run]](list)
    for run in _runs(root):
        runs[_place(run.trial)].append(run)
    keys = [*(["condition"] if task.get("conditions") else []), *flatten(task.get("across") or {})]
    conditions = list(dict.fromkeys(condition for condition, _ in planned))
    said = dict(zip(conditions, stored.get("conditions", [stored]), strict=True)) if stored else {}
    summary = read_json(root / "summary.json") or {}
    comparisons = []
    for name in conditions:
        own = {place: trials for place, trials in planned.items() if place[0] == name}
        ended = [run for place in own for run in runs[place]]
        entries = {each["name"]: each for each in said[name]["candidates"]} if said else {}
        metric = _metric([trials[0] for trials in own.values()], ended)
        candidates = [
            _candidate(trials, runs[place], metric, entries.get(place[1]), summary.get("tuning", []))
            for place, trials in own.items()
        ]
        candidates.sort(key=lambda each: list(entries).index(each.name) if entries else _loss_in_tuning(each))
        has_replicates = any("replicate" in run.trial.tags for run in ended)
        comparisons.append(
            Comparison(
                candidates=candidates,
                name=name,
                labels={key: candidates[0].trial.settings[key] for key in keys},
                leader_run=_leader_run(ended, candidates[0]),
                is_tuned_in_each_replicate=metric.tested and has_replicates and not task.get("budget"),
            )
        )
    all_runs = [run for own in runs.values() for run in own]
    spending = _spending(root, plan, stored or {}, all_runs, comparisons[0].is_tuned_in_each_replicate)
    if stored is None:
        return replace(findings_of(comparisons, spending, outcome="interrupted", notes=[_STOPPED]), can_go_on=False)
    outcome = summary.get("outcome", "completed")
    findings = findings_of(comparisons, spending, outcome=outcome, by_rank=bool(task.get("conditions")))
    findings = verdicts.restored(root, findings, stored, list(map(source_of, comparisons, findings.conditions)))
    return replace(findings, recipe=recipe_of(findings), can_go_on=False)


def _place(trial: Trial) -> tuple[str, str]:
    return trial.tags.get("condition", ""), trial.tags["candidate"]


def _by_candidate(trials: Sequence[Trial]) -> dict[tuple[str, str], list[Trial]]:
    """A plan held each candidate at every rate that tuning could reach."""
    found = collections.defaultdict[tuple[str, str], list[Trial]](list)
    for trial in trials:
        found[_place(trial)].append(trial)
    return dict(found)


def _runs(root: Path) -> list[Run]:
    """Those that have ended, by seed."""
    runs = [
        Run(Trial.from_data(about.trial), folder)
        for folder in numbered_folders(root)
        if folder.is_finished and (about := folder.about()) and "phase" in about.trial["tags"]
    ]
    return sorted(runs, key=lambda run: run.trial.seed)


def _metric(trials: Sequence[Trial], runs: Sequence[Run]) -> Metric:
    """The most telling that all the candidates have. A user's code may have given no test score."""
    metric = next(metric for metric in trials[0].metrics if all(metric in trial.metrics for trial in trials))
    tests = [run for run in runs if run.completed and not run.trial.tuning]
    return replace(metric, tested=all(metric.test in run.outcome.scores for run in tests))


def _tuned(settings: dict[str, str], trial: Trial) -> dict[str, str]:
    return {key: settings[key] for key in [RATE, *trial.tags.get("tuned", "").split()]}


def _candidate(
    planned: Sequence[Trial],
    runs: Sequence[Run],
    metric: Metric,
    entry: dict[str, Any] | None,
    tuning: Sequence[dict[str, Any]],
) -> Candidate:
    """`entry` is its part of verdict.json, and `tuning` what the summary has of every setting that was tried."""
    first = planned[0]
    trials = {tuple(_tuned(trial.settings, first).values()): trial for trial in planned}
    ended = [run for run in runs if run.outcome.state != "failed"]
    tests = [run for run in ended if run.trial.tags["phase"] == "final"]
    searches = [run for run in ended if run.trial.tags["phase"] in ("tuning", "screening")]
    if entry is None:
        tried = _tried_in(searches or tests, metric.val)
        best = min(tried, key=lambda each: _standing(each, metric.sign, tests), default=None)
    else:
        tests = [run for run in runs if run.trial.tags["phase"] == "final" and run.trial.seed in entry["seeds"]]
        spelt = {float(trial.settings[RATE]): trial.settings[RATE] for trial in planned}
        tried = _tried_as_stored(entry, spelt, _short_share(first), [each for each in tuning if _is_of(each, first)])
        full = [each for each in tried if each.share == 1]
        chosen = {RATE: spelt.get(entry["lr"])} | entry.get("settings", {})
        best = next((each for each in [*full, *tried] if each.settings == chosen), None)
    searches.sort(key=lambda run: best is None or _tuned(run.trial.settings, first) != best.settings)
    failed = [run for run in runs if run.outcome.state == "failed"]
    return Candidate(
        name=first.tags["candidate"],
        metric=metric,
        trial=trials[tuple(best.settings.values())] if best else first,
        best=best,
        tried=tried,
        runs=tests,
        tuning_runs=searches,
        is_at_edge=bool(entry and entry["lr_at_edge"]),
        failed=len(failed),
        error=failed[-1].outcome.error if failed else "",
    )


def _is_of(tuning_run: dict[str, Any], trial: Trial) -> bool:
    return (tuning_run["tags"].get("condition", ""), tuning_run["tags"]["candidate"]) == _place(trial)


def _tried_as_stored(
    entry: dict[str, Any], spelt: dict[float, str], short: float, tuning: Sequence[dict[str, Any]]
) -> list[Tried]:
    """verdict.json has the rates of the best setting alone, and does not count their trainings."""
    counts = {}
    for each in tuning:
        if entry.get("settings", {}).items() <= each["trial"]["settings"].items():
            counts[float(each["trial"]["settings"][RATE])] = (
                int(each["tags"]["replicates"]),
                int(each["tags"]["diverged"]),
            )
    found = []
    for key, share in (("short_runs", short), ("tuning", 1.0)):
        for rate, score in entry.get(key, ()):
            has_diverged = score is None or (share == 1 and rate in entry.get("diverged_rates", ()))
            trainings, diverged = counts.get(rate, (1, int(has_diverged)))
            settings = {RATE: spelt[rate]} | entry.get("settings", {})
            found.append(Tried(settings, verdicts.number(score), trainings, diverged, share=share))
    return found


def _tried_in(runs: Sequence[Run], score: str) -> list[Tried]:
    by_settings = collections.defaultdict[tuple[tuple[str, str], ...], list[Run]](list)
    for run in runs:
        by_settings[tuple(_tuned(run.trial.settings, run.trial).items())].append(run)
    found = []
    for settings, own in by_settings.items():
        scores = [run.outcome.scores[score] for run in own if run.completed]
        found.append(Tried(dict(settings), statistics.fmean(scores or [math.nan]), len(own), len(own) - len(scores)))
    return found


def _standing(tried: Tried, sign: int, tests: Sequence[Run]) -> tuple[int, bool, float]:
    """The least is the best: the setting that was chosen for testing most often, or else that scored best."""
    chosen = sum(_tuned(run.trial.settings, run.trial) == tried.settings for run in tests)
    return -chosen, math.isnan(tried.score), sign * tried.score


def _loss_in_tuning(candidate: Candidate) -> float:
    score = candidate.best.score if candidate.best else math.nan
    return math.inf if math.isnan(score) else candidate.metric.sign * score


def _leader_run(runs: Sequence[Run], leader: Candidate) -> Run | None:
    """An extension may have left that of an earlier leader, or of an earlier rate."""
    own = (run for run in runs if run.trial.tags["phase"] == "leader")
    return next((run for run in own if leader.trial.settings.items() <= run.trial.settings.items()), None)


def _short_share(trial: Trial) -> float:
    short, full, *_ = map(int, trial.tags.get("lengths", "1 1").split())
    return short / full


def _spending(root: Path, plan: Plan, stored: dict[str, Any], runs: Sequence[Run], is_nested: bool) -> Spending:
    """Where the cost was not stored, it is that of the trainings of which there is some record."""
    batches = (read_json(root / "budget.json") or {}).get("batches", ())
    purposes = [order[1] for batch in batches if batch["state"] == "done" for order in batch["orders"]]
    share = _short_share(plan.trials[0])
    spent = len(runs) + purposes.count("rates") * share * (share < 1)
    if not batches and (root / "tuning.jsonl").exists():  # a replicate's test was then one of its tuning trials
        tuned = set(re.findall(rb'"[0-9a-f]{24}"', (root / "tuning.jsonl").read_bytes()))
        spent = len(tuned) + sum(not is_nested or run.trial.tags["phase"] == "leader" for run in runs)
    budget = plan.shared["task"].get("budget")
    return Spending(spent=stored.get("spent", spent), spent_on=stored.get("spent_on", {}), budget=budget)
