"""Links into MLflow's UI, and the saved views that some of them open."""

import json
import time
from collections.abc import Mapping, Sequence
from typing import NamedTuple
from urllib.parse import quote, urlencode

from runner.tracking.edits import SEAL, sealed

VIEW_TAG = "mlflow.sharedViewState."  # a tag of the experiment; the view's key follows
STUDIES = "runner-studies"  # the key of one view. A study's curves have the id of its run
_FOR_MODELS = "workflowType=machine_learning"  # without which a new browser lands on a page for LLMs
_NAME = "tags.`mlflow.runName`"  # in any order but that of time, the UI does not fold trials under their study


class Outline(NamedTuple):
    """What MLflow shows of a study as a whole."""

    sweep: str
    title: str  # of the run that holds its result; empty for a single run, which needs none
    began: int  # milliseconds
    search: str  # finds the runs that compete
    metric: str
    maximize: bool
    params: dict[str, str]  # what all its trials share

    @property
    def order(self) -> dict[str, object]:
        return {"searchFilter": self.search, "orderByKey": f"metrics.`{self.metric}`", "orderByAsc": not self.maximize}

    def curves_view(self, run_ids: Sequence[str]) -> str:
        """Of these runs, or with none, of the best. Left to itself, the UI opens on the test scores."""
        view = self.order
        if run_ids:
            listed = ", ".join(f"'{run_id}'" for run_id in run_ids)
            view = {"searchFilter": f"attributes.run_id IN ({listed})", "orderByKey": _NAME, "orderByAsc": True}
        section = {"uuid": "leaders", "name": "The leaders", "display": True, "isReordered": True, "columns": 3}
        chart = {"type": "LINE", "metricSectionId": "leaders", "xAxisKey": "step", "lineSmoothness": 0}
        charts = [
            chart | {"uuid": name, "metricKey": name, "scaleType": "log" if name == "train/loss" else "linear"}
            for name in dict.fromkeys(["lr", "train/loss", self.metric])
        ]
        layout = {"compareRunSections": [section], "compareRunCharts": charts, "isAccordionReordered": True}
        day = time.strftime("%Y-%m-%d %H:%M", time.localtime(self.began / 1000))
        return _saved(f"{self.title}, {day}", view | layout)

    def links(self, base: str, experiment_id: str, run_id: str) -> dict[str, str]:
        if not self.title:
            return {"the run": run_link(base, experiment_id, run_id)}
        return {
            "the result": run_link(base, experiment_id, run_id),
            "the leaders' curves": _runs(base, experiment_id, {"viewStateShareKey": run_id}, "CHART"),
            "every chart": _runs(base, experiment_id, self.order, "CHART"),
        }

    def live_link(self, base: str, experiment_id: str, run_id: str) -> str:
        """To what is still training, too."""
        if not self.title:
            return run_link(base, experiment_id, run_id)
        return _runs(base, experiment_id, self.order | {"searchFilter": f"tags.sweep='{self.sweep}'"}, "CHART")

    def search_link(self, experiment_id: str, condition: str) -> str:
        """To a table of those of its runs that meet the condition."""
        search = f"tags.sweep='{self.sweep}' and {condition}"
        return _runs("", experiment_id, {"searchFilter": search, "orderByKey": _NAME, "orderByAsc": True}, "TABLE")


def studies_view() -> str:
    """A row for each study, newest first, with its leader."""
    order = {"searchFilter": "tags.study LIKE '%'", "orderByKey": "attributes.start_time", "orderByAsc": False}
    columns = {"selectedColumns": ["tags.`leader`", "tags.`advice`"]}
    widths = {"attributes.`Run Name`": 420, "runDateAndNestInfo": 150, "tags.`leader`": 220, "tags.`advice`": 800}
    return _saved("All studies", order | columns | {"columnOrder": list(widths), "columnWidths": widths})


def studies_link(experiment_id: str) -> str:
    return _runs("", experiment_id, {"viewStateShareKey": STUDIES}, "TABLE")


def all_runs_link(base: str, experiment_id: str) -> str:
    """It sets the whole view, since a browser keeps what an earlier link set."""
    order = {"searchFilter": "", "orderByKey": "attributes.start_time", "orderByAsc": False}
    return _runs(base, experiment_id, order, "TABLE")


def run_link(base: str, experiment_id: str, run_id: str, artifact: str = "") -> str:
    page = f"experiments/{experiment_id}/runs/{run_id}"
    if artifact:
        page += f"/artifacts/{artifact}"
    return _link(base, page, _FOR_MODELS)


def _saved(name: str, view: Mapping[str, object]) -> str:
    return sealed(json.dumps({**view, "lifecycleFilter": "Active", "startTime": "ALL", "name": name, "seal": SEAL}))


def _runs(base: str, experiment_id: str, view: Mapping[str, object], mode: str) -> str:
    texts = {key: json.dumps(value) if isinstance(value, bool) else value for key, value in view.items()}
    query = urlencode({"compareRunsMode": mode, **texts}, quote_via=quote)
    return _link(base, f"experiments/{experiment_id}/runs", f"{_FOR_MODELS}&{query}")


def _link(base: str, page: str, query: str) -> str:
    """With no `base`, a link from one page of the UI to another."""
    inner = f"#/{page}?{query}"
    return f"{base.rstrip('/')}/{inner}" if base else inner
