"""Links into MLflow's UI, and the saved views that they open. A link starts at the #, so it serves at any address."""

import json
from collections.abc import Mapping, Sequence
from typing import NamedTuple
from urllib.parse import quote, urlencode

from runner.settings import Array
from runner.tracking.edits import SEAL, sealed
from runner.tracking.labels import DESCRIPTION

VIEW_TAG = "mlflow.sharedViewState."  # a tag of the experiment; the view's key follows
STUDIES = "runner-studies"  # the key of one view. Those of a study's own begin with the id of its run
SMOOTHING, FEW_POINTS = 90, 100  # of a batch's loss, out of 100; and the most that are drawn as they are
_FOR_MODELS = "workflowType=machine_learning"  # without which a new browser lands on a page for LLMs
# In any order but that of time, the UI does not fold trials under their study.
_BY_NAME = {"orderByKey": "tags.`mlflow.runName`", "orderByAsc": True}
_NEWEST_FIRST = {"orderByKey": "attributes.start_time", "orderByAsc": False}


class Outline(NamedTuple):
    """What MLflow shows of a study as a whole."""

    sweep: str
    title: str  # of the run that holds its result; empty for a single run, which needs none
    began: int  # milliseconds
    search: str  # finds the runs that compete
    metric: str
    maximize: bool
    params: dict[str, str]  # what all its trials share


def curves_view(name: str, heading: str, search: str, metrics: Mapping[str, Sequence[Array]]) -> str:
    """A row of charts, each suited to its curves if those are known. Left alone, the UI opens on the test scores."""
    section = {"uuid": "curves", "name": heading, "display": True, "isReordered": True, "columns": len(metrics)}
    charts = [
        {"uuid": metric, "metricKey": metric, "type": "LINE", "metricSectionId": "curves", "xAxisKey": "step"}
        | {"displayPoints": False, "useGlobalLineSmoothing": False}
        | _drawing(metric, curves)
        for metric, curves in metrics.items()
    ]
    layout = {"compareRunSections": [section], "compareRunCharts": charts, "isAccordionReordered": True}
    return _saved(name, {"searchFilter": search} | _BY_NAME | layout)


def is_training_loss(metric: str) -> bool:
    return "loss" in metric.lower() and not metric.lower().startswith(("val", "eval", "test"))


def _drawing(metric: str, curves: Sequence[Array]) -> dict[str, object]:
    """On an even scale, losses that have fallen far are one smear."""
    is_noisy = is_training_loss(metric) and all(len(curve) > FEW_POINTS for curve in curves)
    falls_far = any(0 < 3 * curve.min() < curve.max() for curve in curves) and all(each.min() >= 0 for each in curves)
    scale = "log" if falls_far and "loss" in metric.lower() else "linear"
    return {"lineSmoothness": SMOOTHING if is_noisy else 0, "scaleType": scale}


def table_view(name: str, search: str, widths: Mapping[str, int], order: Mapping[str, object] = _BY_NAME) -> str:
    """A row for each run, with these tags."""
    tags = {f"tags.`{tag}`": width for tag, width in widths.items()}
    columns = {"attributes.`Run Name`": 420, "runDateAndNestInfo": 150} | tags
    layout = {"selectedColumns": list(tags), "columnOrder": list(columns), "columnWidths": columns}
    return _saved(name, {"searchFilter": search, **order, **layout})


def front_page(experiment_id: str) -> dict[str, str]:
    """The experiment's tags. Its description is all that the UI shows to someone who comes with no link."""
    link = view_link(experiment_id, STUDIES, "TABLE")
    description = f"Made by runner. See [all studies]({link}), each with its advice.\n\n<!-- {SEAL} -->"
    studies = table_view("All studies", "tags.study LIKE '%'", {"leader": 220, "advice": 800}, _NEWEST_FIRST)
    return {DESCRIPTION: sealed(description), VIEW_TAG + STUDIES: studies}


def view_link(experiment_id: str, key: str, mode: str) -> str:
    return _runs(experiment_id, {"viewStateShareKey": key}, mode)


def ranking_link(experiment_id: str, outline: Outline) -> str:
    order = {"orderByKey": f"metrics.`{outline.metric}`", "orderByAsc": not outline.maximize}
    return _runs(experiment_id, {"searchFilter": outline.search} | order, "CHART")


def all_runs_link(experiment_id: str) -> str:
    """It sets the whole view, since a browser keeps what an earlier link set."""
    return _runs(experiment_id, {"searchFilter": ""} | _NEWEST_FIRST, "TABLE")


def run_link(experiment_id: str, run_id: str, artifact: str = "") -> str:
    page = f"/artifacts/{artifact}" if artifact else ""
    return f"#/experiments/{experiment_id}/runs/{run_id}{page}?{_FOR_MODELS}"


def _saved(name: str, view: Mapping[str, object]) -> str:
    return sealed(json.dumps({**view, "lifecycleFilter": "Active", "startTime": "ALL", "name": name, "seal": SEAL}))


def _runs(experiment_id: str, view: Mapping[str, object], mode: str) -> str:
    texts = {key: json.dumps(value) if isinstance(value, bool) else value for key, value in view.items()}
    query = urlencode({"compareRunsMode": mode, **texts}, quote_via=quote)
    return f"#/experiments/{experiment_id}/runs?{_FOR_MODELS}&{query}"
