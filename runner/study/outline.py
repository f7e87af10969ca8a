"""A study as MLflow lists it: named by what it compares, with the settings that its trials share."""

import re
from collections.abc import Iterable, Sequence
from pathlib import PurePath
from typing import Any

from runner.overrides import brief_keys, flatten, shortened
from runner.tracking import labels
from runner.tracking.views import Outline
from runner.training.trial import Trial

_MOST_NAMED = 5
_EXTENDED = ("schedule", "optimizer", "momentum")  # a candidate that is added later may differ in these


def outline_of(study_id: str, began: float, task: str, trials: Sequence[Trial], *, is_single: bool) -> Outline:
    """`task` is the name of the task's class."""
    first = trials[0]
    search = f"tags.sweep='{study_id}'"
    if task != "RangeTest":
        search += " and tags.outcome='completed'"
    if "candidate" in first.tags:
        search += " and tags.phase!='tuning'"
    metric = first.running_metric if task == "RangeTest" else first.metrics[0]
    return Outline(
        sweep=study_id,
        title="" if is_single else shortened(_title(task, trials), 250),
        began=int(1000 * began),
        search=search,
        metric=metric.val,
        maximize=metric.maximize,
        params={} if is_single else _shared(trials) | {"ranked_by": metric.val},
    )


def _title(task: str, trials: Sequence[Trial]) -> str:
    """What was compared comes first, since the UI's column is narrow."""
    sources = {(_subject(trial), trial.config["data"].get("path")) for trial in trials}
    subject = _subject(trials[0]) if len(sources) == 1 else f"{len(sources)} data sets"
    where = f" on {subject}" if subject else ""
    if "candidate" in trials[0].tags:
        return _versus(trial.tags["candidate"] for trial in trials) + where
    if task == "RangeTest":
        return f"Range test of {_versus(trial.choices.get('optimizer', 'the rate') for trial in trials)}{where}"
    keys = dict.fromkeys(key for trial in trials for key in trial.settings if key not in ("seed", "data"))
    varied = [key for key in keys if len({trial.settings.get(key) for trial in trials}) > 1]
    settings = brief_keys([key for key in varied if key not in trials[0].choices])
    choices = [_versus(trial.choices.get(key, "") for trial in trials) for key in varied if key not in settings]
    swept = ", ".join([*choices, *settings.values()]) or f"{len(trials):,} trials"
    return f"{swept}: a sweep{where}"


def _versus(names: Iterable[str]) -> str:
    distinct = list(dict.fromkeys(names))
    if len(distinct) <= _MOST_NAMED:
        return " vs ".join(distinct)
    return " vs ".join([*distinct[: _MOST_NAMED - 1], f"{len(distinct) - _MOST_NAMED + 1} more"])


def _subject(trial: Trial) -> str:
    """The data's name; with no data, that of the user's own code."""
    data, model = trial.config["data"], trial.config["model"]
    choice = trial.choices.get("data")
    if data.get("path") and data["_target_"].endswith(".File"):
        name = PurePath(data["path"]).name
        return "a DataFrame" if re.fullmatch(r"frame-[0-9a-f]{12}\.parquet", name) else name
    if choice not in (None, "none", "rows"):
        return str(choice)
    if model.get("fn"):
        return str(model["fn"]).rpartition(".")[2]
    words = [str(word) for word in model.get("command", ())]
    scripts = [word for word in words if re.fullmatch(r"[^-].*\.[A-Za-z]+", word)]
    return PurePath((scripts or words)[0]).name if words else ""


def _shared(trials: Sequence[Trial]) -> dict[str, str]:
    def values(trial: Trial) -> dict[str, Any]:
        return flatten(trial.config) | dict(trial.choices)

    shared = values(trials[0])
    if "candidate" in trials[0].tags:
        tuned = {key for trial in trials for key in trial.tags.get("tuned", "").split()}
        shared = {
            key: shared[key] for key in shared.keys() - tuned if key.partition(".")[0] not in (*_EXTENDED, "seed")
        }
    for trial in trials[1:]:
        own = values(trial)
        shared = {key: x for key, x in shared.items() if key in own and own[key] == x}
    return labels.as_params(shared)
