"""The verdicts in a verdict.json of format 1, 2 or 3, and in the tables beside it, as findings."""

import csv
import math
from collections.abc import Hashable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from runner.findings.stored import Across, Condition, Contrast, Design, Findings, Source, Standing, Tried
from runner.findings.verdicts import across_of, with_outlier, with_scores
from runner.statistics.samples import Sample
from runner.statistics.verdict import Verdict


def number(value: float | None) -> float:
    return math.nan if value is None else value


def restored(root: Path, findings: Findings, stored: dict[str, Any], sources: Sequence[Hashable]) -> Findings:
    """The findings of its trials alone, with the verdicts that were stored."""
    said = stored.get("conditions", [stored])
    names = [f"candidates_{each + 1}.csv" for each in range(len(said))] if said[1:] else ["candidates.csv"]
    conditions = [
        _with_verdict(condition, own, _statuses(root / name))
        for condition, own, name in zip(findings.conditions, said, names, strict=True)
    ]
    return replace(findings, conditions=conditions, across=_across(conditions, stored, sources))


def judged(root: Path, stored: dict[str, Any]) -> Findings:
    conditions = [_judged_condition(each, _is_maximized(stored)) for each in stored.get("conditions", [stored])]
    tuned = conditions[0].tuned
    return Findings(
        task="judge",
        conditions=conditions,
        across=_across(conditions, stored, None),
        by_rank=True,
        warnings=stored["warnings"],
        can_go_on=False,
        source=Source(candidate=["candidate"], seed="seed", tuned=tuned),
    )


def _is_maximized(stored: dict[str, Any]) -> bool:
    """Only the sentences say so."""
    return any(
        "(higher is better)" in text for each in stored.get("conditions", [stored]) for text in each["sentences"]
    )


def _judged_condition(said: dict[str, Any], maximize: bool) -> Condition:
    candidates = []
    for each in said["candidates"]:
        best = Tried(each["settings"])
        standing = Standing(name=each["name"], status="", best=best, is_tuned=bool(best.settings), seeds=each["seeds"])
        candidates.append(with_scores(standing, _sample(each["name"], each["scores"], maximize), maximize=maximize))
    design = Design(score=said["metric"], maximize=maximize, paired=said["paired"])
    labels = said["condition"]
    condition = Condition(name="+".join(labels.values()), labels=labels, design=design, candidates=candidates)
    return with_outlier(_with_verdict(condition, said, {}))


def _sample(name: str, scores: Sequence[float | None], maximize: bool) -> Sample:
    return Sample(name, (1 if maximize else -1) * np.array(scores, float))


def _statuses(table: Path) -> dict[str, str]:
    """Only the table tells a candidate that was ruled out from one that is undecided. Format 1 had neither."""
    if not table.is_file():
        return {}
    with table.open(encoding="utf-8", newline="") as file:
        return {row[0].removeprefix("'"): row[-1] for row in csv.reader(file) if row}


def _with_verdict(condition: Condition, said: dict[str, Any], statuses: dict[str, str]) -> Condition:
    entries = {each["name"]: each for each in said["candidates"]}
    tested = [name for name, each in entries.items() if each.get("tested", True)]
    count = len(entries[said["leader"]]["scores"])
    condition = replace(
        condition,
        judged=tested,
        pairs=[_contrast(each, count) for each in said["pairs"]],
        looks=[count] if tested else [],
        margin=said["margin"],
        baseline=said.get("baseline"),
        target=said.get("target"),
    )
    candidates = []
    for name, entry in entries.items():
        standing = replace(condition.by_name[name], steps_to_target=entry.get("steps_to_target"))
        if "condition" not in said:  # format 1 judged a seed that diverged by the score of its untrained model
            sample = _sample(name, entry["scores"], condition.design.maximize)
            scored = with_scores(standing, sample, maximize=condition.design.maximize)
            standing = replace(scored, diverged=standing.diverged, highest_risk=standing.highest_risk)
        if name in tested:
            status = "ruled out" if statuses.get(name) == "ruled out" else _status(condition, name)
            standing = replace(
                standing, status=status, was_stopped=bool(standing.runs) and len(entry["scores"]) < count
            )
        candidates.append(standing)
    highs = [pair.lead_of(name)[2] for name, pair in condition.against.items()]
    cost = None if not highs or any(map(math.isnan, highs)) else max(*highs, 0.0)
    return replace(condition, candidates=candidates, cost=said.get("most_cost", cost))


def _status(condition: Condition, name: str) -> str:
    if name == condition.reference:
        return "baseline" if condition.baseline else "leader"
    pair = condition.against[name]
    return "worse" if pair.verdict == "better" and pair.behind == name else pair.verdict


def _contrast(row: dict[str, Any], replicates: int) -> Contrast:
    bounds = number(row["difference"]), number(row["low"]), number(row["high"])
    forecasts = {"seeds_needed": row["seeds_needed"], "data_needed": row.get("data_needed")}
    verdict, needs_data = row["verdict"], bool(row.get("data_needed"))
    return Contrast(
        row["ahead"],
        row["behind"],
        *bounds,
        verdict,
        row.get("replicates", replicates),
        **forecasts,
        needs_data=needs_data,
    )


def _across(
    conditions: Sequence[Condition], stored: dict[str, Any], sources: Sequence[Hashable] | None
) -> Across | None:
    """The ranks on each data set were not stored, and follow from the scores. Format 2 had no overall verdict."""
    if "overall" not in stored:
        return None
    verdicts = [
        Verdict(
            [_sample(each.name, each.scores, condition.design.maximize) for each in condition.candidates],
            condition.margin,
            condition.baseline,
            paired=condition.design.paired,
            stopped=[each.name for each in condition.candidates if each.was_stopped],
        )
        for condition in conditions
    ]
    across = across_of(conditions, verdicts, sources)
    by_name = {each.name: each for each in across.candidates}
    ranks = [
        replace(
            by_name[row["candidate"]], status=row["verdict"], wins=row["wins"], ties=row["ties"], losses=row["losses"]
        )
        for row in stored["overall"]
    ]
    return replace(across, candidates=ranks)
