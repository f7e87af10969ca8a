"""The settings that tuning tried and that have no folder, each as one run for MLflow."""

import math
from collections.abc import Mapping
from typing import Any

from runner.findings.stored import Findings, Tried
from runner.overrides import flatten
from runner.styles import Style


def tuning_runs(findings: Findings, styles: Mapping[str, Style]) -> list[dict[str, Any]]:
    return [
        _run(standing.trial, standing.best, tried, condition.design.tuning_score)
        | {"color": styles[standing.name].color}
        for condition in findings.conditions
        for standing in condition.candidates
        if standing.trial and standing.best and not standing.tuning_runs
        for tried in standing.tried
        if tried.share == 1 and tried.trainings > tried.failed
    ]


def _run(trial: dict[str, Any], best: Tried, tried: Tried, score: str) -> dict[str, Any]:
    """`trial` is at the `best` settings. Whatever in its config may follow one that differs is left out."""
    changed = {key: value for key, value in tried.settings.items() if value != best.settings.get(key)}
    config = flatten(trial["config"])
    stale = [config[key] for key in changed if key in config]
    config = {
        key: value for key, value in config.items() if value not in stale and key.partition(".")[0] not in changed
    }
    choices = {group: name for group, name in trial["choices"].items() if group not in changed}
    tags = {key: value for key, value in trial["tags"].items() if key != "rung"}
    outcome = "diverged" if math.isnan(tried.score) or tried.diverged == tried.trainings else "completed"
    counts = {"replicates": str(tried.trainings), "diverged": str(tried.diverged)}
    return {
        "trial": {"config": config | changed, "choices": choices, "settings": trial["settings"] | tried.settings},
        "tags": tags | counts | {"phase": "tuning", "outcome": outcome},
        "metrics": {} if outcome == "diverged" else {score: tried.score},
    }
