"""The tables of a comparison."""

import math
from collections.abc import Sequence
from typing import Any

from runner.analysis.digits import MISSING, digits, supported, typical
from runner.analysis.standings import (
    bound_of,
    half_width_of,
    means_of,
    precision_of,
    rate_of,
    rounded_up,
    settings_of,
    status_of,
)
from runner.analysis.tables import Table
from runner.findings.stored import RATE, Across, Condition, Contrast, Findings, Standing
from runner.overrides import brief_keys, describe, shortened
from runner.words import in_words, listed


def candidates_table(findings: Findings, condition: Condition) -> Table:
    """People get the scores of tuning only where a candidate has no other."""
    design, candidates, precision = condition.design, condition.candidates, precision_of(condition)
    names, statuses = [each.name for each in candidates], [status_of(condition, each) for each in candidates]
    data: dict[str, Sequence[Any]] = {"candidate": names}
    readable: dict[str, Sequence[object]] = {"candidate": names, "verdict": statuses}
    others: dict[str, Sequence[object]] = {}  # the settings but the rate come last, so that a phone shows the scores
    for key, header in _headers(condition).items():
        if key == RATE and not findings.source:
            data["tuned lr"] = readable[header] = [rate_of(condition, each) for each in candidates]
        else:
            data[f"tuned {key}"] = [settings_of(condition, each).get(key) for each in candidates]
            others[header] = [value and shortened(value) for value in data[f"tuned {key}"]]
    counts, has_all = [len(each.scores) for each in candidates], all(each.scores for each in candidates)
    if any(counts):
        data["score" if findings.source else design.score] = [each.mean for each in candidates]
        data["± 95%"] = [each.half_width for each in candidates]
        readable |= {in_words(design.score): means_of(condition), "± 95%": supported(data["± 95%"], precision)}
    if second := condition.second_score:
        data[second] = [each.second_mean for each in candidates]
        readable |= {in_words(second): supported(data[second], typical(data[second]) / 10)} if has_all else {}
    if findings.has_budget or not has_all:
        stages = [_stage(findings, each) for each in candidates]
        for stage in filter(None, dict.fromkeys(stages)):
            key = f"{design.tuning_score} in {stage}"
            data[key] = [
                each.tuning_score if own == stage else None for each, own in zip(candidates, stages, strict=True)
            ]
            readable |= {} if has_all else {in_words(key): supported(data[key], precision)}
    if any(counts):
        data |= {"replicates": counts, "diverged": [each.diverged for each in candidates]}
        readable[f"{design.unit}s"] = counts
        readable |= {"diverged": data["diverged"]} if any(data["diverged"]) else {}
    if any(each.failed for each in candidates):
        data["failed"] = readable["failed"] = [each.failed for each in candidates]
    return Table(data | {f"against the {'baseline' if condition.baseline else 'leader'}": statuses}, readable | others)


def all_candidates(findings: Findings) -> Table:
    """Under every condition, which the first columns name."""
    tables = [(each, candidates_table(findings, each)) for each in findings.conditions]
    data = Table.of(each.labels | row for each, table in tables for row in table.rows).data
    rows = ({"data set": each.name} | row for each, table in tables for row in Table(table.readable or {}).rows)
    return Table(data, Table.of(rows).data, labels=2)


def pair_row(pair: Contrast) -> dict[str, Any]:
    """As docs/results.md has it."""
    bounds = {"difference": known(pair.difference), "low": known(pair.low), "high": known(pair.high)}
    forecasts = {"seeds_needed": pair.seeds_needed, "data_needed": pair.data_needed}
    counts = {"replicates": pair.replicates, "significant": pair.significant}
    return {"ahead": pair.ahead, "behind": pair.behind, **bounds, "verdict": pair.verdict, **forecasts, **counts}


def all_pairs(findings: Findings) -> Table:
    return Table.of(each.labels | pair_row(pair) for each in findings.conditions for pair in each.pairs)


def pairs_table(findings: Findings, condition: Condition, pairs: Sequence[Contrast]) -> Table:
    data = Table.of(map(pair_row, pairs)).data
    readable = {key: data[key] for key in ("ahead", "behind")}
    is_slight = [pair.verdict == "equivalent" and pair.significant for pair in pairs]
    readable["verdict"] = [
        "slightly better" if slight else pair.verdict for pair, slight in zip(pairs, is_slight, strict=True)
    ]
    for key, header in {"difference": "gap", "low": "at least", "high": "at most"}.items():
        readable[header] = supported(data[key], half_width_of(pairs))
    if any(data["seeds_needed"]) and not findings.has_budget:
        readable[f"{condition.design.unit}s needed"] = [count and rounded_up(count) for count in data["seeds_needed"]]
    if any(data["data_needed"]) and not findings.has_budget:
        readable["times the data needed"] = [factor and digits(factor) for factor in data["data_needed"]]
    return Table(data, readable, labels=2)


def overall_table(across: Across) -> Table:
    data = Table.of(
        {"candidate": each.name, "mean_rank": each.mean_rank}
        | {"wins": each.wins, "ties": each.ties, "losses": each.losses, "verdict": each.status}
        for each in across.candidates
    ).data
    readable = {key: data[key] for key in ("candidate", "verdict")}
    readable["mean rank"] = [f"{rank:.2f}" for rank in data["mean_rank"]]
    for key in ("wins", "ties", "losses"):  # the reference has none against itself
        counts = zip(data["candidate"], data[key], strict=True)
        readable[key] = [None if name == across.reference else count for name, count in counts]
    return Table(data, readable)


def scores_table(conditions: Sequence[Condition], names: Sequence[str]) -> Table:
    """The candidates by condition: each mean score, and half its 95% interval."""
    first = "candidate " if any(each.name == "candidate" for each in conditions) else "candidate"
    data: dict[str, Sequence[Any]] = {first: names}
    readable = dict(data)
    for condition in conditions:
        own = [condition.by_name.get(name) for name in names]
        means = data[condition.name] = [each and each.mean for each in own]
        half_widths = data[f"{condition.name} ± 95%"] = [each and each.half_width for each in own]
        precision = precision_of(condition)
        readable[condition.name] = list(map(_cell, own, supported(means, precision), supported(half_widths, precision)))
    return Table(data, readable)


def leaders_table(conditions: Sequence[Condition]) -> Table:
    rows, readable = [], []
    for each in conditions:
        leader, bound = each.leader, bound_of(each)
        first = each.labels | {"leader": leader.name}
        if each.baseline:
            last = {"better than the baseline": listed(each.named("better")) or None}
        else:
            last = {"not shown worse": listed(name for name in each.judged[1:] if name not in each.beaten) or None}
        settings = {"settings": describe(settings_of(each, leader))} if each.tuned else {}
        rows.append(first | settings | {"score": leader.mean, "margin": each.margin, "may cost": each.cost} | last)
        cells = {"score": means_of(each)[0], "margin": each.margin and digits(each.margin)}
        readable.append(first | cells | {"another is better by at most": bound and digits(bound)} | last)
    return Table(Table.of(rows).data, Table.of(readable).data, labels=len(conditions[0].labels))


def tried_table(condition: Condition, standing: Standing) -> Table:
    """Full runs first, and the best first."""
    sign, score = -1 if condition.design.maximize else 1, condition.design.tuning_score
    tried = sorted(standing.tried, key=lambda each: (-each.share, math.isnan(each.score), sign * each.score))
    data: dict[str, Sequence[Any]] = {key: [each.settings.get(key) for each in tried] for key in condition.tuned}
    readable: dict[str, Sequence[object]] = {
        header: [value and shortened(value) for value in data[key]] for key, header in _headers(condition).items()
    }
    data[score], data["share of the length"] = [each.score for each in tried], [each.share for each in tried]
    readable[in_words(score)] = supported(data[score], math.nan)
    readable["length"] = ["full" if each.share == 1 else "short" for each in tried]
    counts = {key: [getattr(each, key) for each in tried] for key in ("trainings", "diverged", "failed")}
    return Table(data | counts, readable | {key: column for key, column in counts.items() if any(column)})


def known(number: float) -> float | None:
    """JSON has no NaN."""
    return None if math.isnan(number) else number


def _headers(condition: Condition) -> dict[str, str]:
    """Of the settings that were tuned."""
    return {key: "peak rate" if key == RATE else f"tuned {name}" for key, name in brief_keys(condition.tuned).items()}


def _stage(findings: Findings, standing: Standing) -> str:
    """In which it got its score in tuning."""
    if standing.best is None or math.isnan(standing.best.score):
        return ""
    if standing.best.share < 1:
        return "short runs"
    return "screening" if findings.has_budget else "tuning"


def _cell(standing: Standing | None, mean: str, half_width: str) -> str | None:
    if mean == MISSING:
        return "diverged" if standing and standing.diverged else None
    return mean if half_width == MISSING else f"{mean} ± {half_width}"
