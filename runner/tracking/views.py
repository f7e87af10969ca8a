"""Links into MLflow's UI, and the saved view that opens on a study's leading curves."""

import json
from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import quote, urlencode

VIEW_TAG = "mlflow.sharedViewState."  # and the study's id; a tag of the experiment
_FOR_MODELS = "workflowType=machine_learning"  # without which a new browser lands on a page for LLMs


class Outline(NamedTuple):
    """What MLflow shows of a study as a whole."""

    sweep: str
    title: str  # of the run that holds its result; empty for a single run, which needs none
    began: int  # milliseconds
    search: str  # finds the runs that compete
    metric: str
    maximize: bool

    @property
    def order(self) -> dict[str, object]:
        return {"searchFilter": self.search, "orderByKey": f"metrics.`{self.metric}`", "orderByAsc": not self.maximize}

    def view(self) -> str:
        """Left to itself, the UI opens on the test scores, with the rate far below."""
        section = {"uuid": "leaders", "name": "The leaders", "display": True, "isReordered": True, "columns": 3}
        chart = {"type": "LINE", "metricSectionId": "leaders", "xAxisKey": "step", "lineSmoothness": 0}
        charts = [
            chart | {"uuid": name, "metricKey": name, "scaleType": "log" if name == "train/loss" else "linear"}
            for name in ("lr", "train/loss", self.metric)
        ]
        layout = {"compareRunSections": [section], "compareRunCharts": charts, "isAccordionReordered": True}
        return json.dumps(self.order | layout | {"lifecycleFilter": "Active", "startTime": "ALL", "name": self.title})

    def links(self, base: str, experiment_id: str, run_id: str) -> dict[str, str]:
        if not self.title:
            return {"the run": run_link(base, experiment_id, run_id)}
        return {
            "the result": run_link(base, experiment_id, run_id),
            "the leaders' curves": _runs(base, experiment_id, {"viewStateShareKey": self.sweep}, "CHART"),
            "every chart": _runs(base, experiment_id, self.order, "CHART"),
        }


def all_runs_link(base: str, experiment_id: str) -> str:
    """It sets the whole view, since a browser keeps what an earlier link set."""
    order = {"searchFilter": "", "orderByKey": "attributes.start_time", "orderByAsc": False}
    return _runs(base, experiment_id, order, "TABLE")


def run_link(base: str, experiment_id: str, run_id: str, artifact: str = "") -> str:
    """With no `base`, a link from one page of the UI to another."""
    page = f"#/experiments/{experiment_id}/runs/{run_id}" + f"/artifacts/{artifact}" * bool(artifact)
    return f"{base.rstrip('/')}/" * bool(base) + f"{page}?{_FOR_MODELS}"


def _runs(base: str, experiment_id: str, view: Mapping[str, object], mode: str) -> str:
    texts = {key: json.dumps(value) if isinstance(value, bool) else value for key, value in view.items()}
    query = urlencode({"compareRunsMode": mode, **texts}, quote_via=quote)
    return f"{base.rstrip('/')}/#/experiments/{experiment_id}/runs?{_FOR_MODELS}&{query}"
