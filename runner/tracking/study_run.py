"""The run that stands for a whole sweep or comparison, with its saved views. Its trials are nested under it."""

import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from runner.overrides import markdown_text, plain_text, shortened
from runner.records.points import POINT
from runner.records.summary import Summary
from runner.settings import Array
from runner.tracking import edits, labels, model, views
from runner.tracking.address import Tracking
from runner.tracking.mirror import Mirror, now
from runner.tracking.place import is_here, place_tags
from runner.tracking.store import Known, Store, Update
from runner.tracking.views import Outline


class Ending(NamedTuple):
    summary: Summary
    outcomes: Mapping[str, int]  # how many of its runs ended in each way
    curves: Mapping[str, Sequence[Mirror]]  # the runs that compare like for like, under their condition
    model_run: str  # the run that holds the leader's model, if any does


class StudyRun:
    def __init__(self, store: Store, root: Path, outline: Outline, earlier: Sequence[Known]) -> None:
        """A copy of a folder may finish the original's run. Once that has a result, the copy gets a run of its own."""
        self.store, self.root, self.outline = store, root, outline
        here = [run for run in earlier if is_here(run, root)]
        unfinished = [run for run in earlier if not run.has_ended]
        self.known = next(iter(here or unfinished), None)
        self.run_id = self.known.run_id if self.known else ""
        self.place = place_tags(root, root) if here or not unfinished else {}
        self.link = ""  # the one to open first
        self._views: dict[str, str] = {}  # as tags of the experiment

    def opening(self) -> Update:
        update = self._update("Its trials are training.", "RUNNING")
        if not self.run_id:  # a param cannot change, and an extension may change what the trials share
            update.params = self.outline.params
        return update

    def opened(self, update: Update) -> None:
        self.run_id = update.run_id
        search = f"tags.sweep='{self.outline.sweep}'"
        self.link = self._curves("Curves", "", search, dict.fromkeys(["lr", "train/loss", self.outline.metric], ()))
        if self.known is None or not self.known.has_ended:
            self.save_views(update)

    def stopped(self, description: str, status: str = "KILLED") -> Update:
        self.link = views.run_link(self.store.experiment_id, self.run_id)
        return self._update(description, status)

    def finished(self, ending: Ending) -> Update:
        summary, self._views = ending.summary, {}
        curves = self._curves_links(ending.curves)
        own_page = views.run_link(self.store.experiment_id, self.run_id)
        self.link = next(iter(curves.values())) if len(curves) == 1 else own_page
        # The links go on top: lower down, MLflow's fade takes every click until Show more is chosen.
        paragraphs = [self._links(ending, curves), summary.description]
        if ending.model_run:
            paragraphs.append(f"The leader's model, to load or to register: `{model.uri(ending.model_run)}`")
        update = self._update("\n\n".join(filter(None, paragraphs)), labels.STATUS[summary.outcome])
        advice = plain_text(summary.description.partition("\n\n")[0])
        update.tags |= labels.fitted({"leader": summary.leader, "advice": advice})
        if ending.model_run:
            update.tags["model_uri"] = model.uri(ending.model_run)
        update.artifacts = {Path(name).name: self.root / name for name in summary.attached}
        if self.known is None or self.known.tags.get(labels.DESCRIPTION) != update.tags[labels.DESCRIPTION]:
            step = ending.outcomes.get("completed", 0)  # so that an extension adds a point
            points = [(step, code, score, now()) for code, score in enumerate(summary.scores.values())]
            update.points, update.names = np.array(points, POINT), list(summary.scores)
        return update

    def save_views(self, update: Update) -> None:
        """Unless somebody has deleted the run. Whatever a person has written in the experiment stays."""
        if update.refusal is not None:
            return
        current, wanted = self.store.experiment_tags(), self._views | views.front_page(self.store.experiment_id)
        is_new = self.store.experiment == Tracking.experiment and views.VIEW_TAG + views.STUDIES not in current
        if not (is_new or labels.DESCRIPTION in current):
            del wanted[labels.DESCRIPTION]
        free = {key: text for key, text in wanted.items() if key not in current or edits.is_sealed(current[key])}
        if changed := {key: text for key, text in free.items() if text != current.get(key)}:
            self.store.tag_experiment(changed)

    def _update(self, description: str, status: str) -> Update:
        return Update(
            run_id=self.run_id,
            name=self.outline.title,
            began=now(),
            first_tags={"study": self.outline.sweep},
            tags=labels.fitted(self.place | {labels.NAME: self.outline.title, labels.DESCRIPTION: description}),
            status=status,
            ended=None if status == "RUNNING" else now(),
        )

    def _links(self, ending: Ending, curves: Mapping[str, str]) -> str:
        experiment_id, summary = self.store.experiment_id, ending.summary
        links = {}
        if "report.html" in summary.attached:
            links["The report"] = views.run_link(experiment_id, self.run_id, "report.html")
        links |= curves
        links["Completed runs"] = views.ranking_link(experiment_id, self.outline)
        for outcome in ("diverged", "failed"):
            if count := ending.outcomes.get(outcome):
                link = self._table(f"What {outcome}", outcome, f"tags.outcome='{outcome}'", {"ending": 800})
                links[f"What {outcome} ({count:,})"] = link
        if shaky := sum(run["tags"]["diverged"] != "0" for run in summary.tuning):
            name, search = "Rates that diverged in tuning", "tags.phase='tuning' and tags.diverged!='0'"
            links[f"{name} ({shaky:,})"] = self._table(name, "tuning", search, {"diverged": 120, "replicates": 120})
        if ending.model_run:
            links["The leader's model"] = views.run_link(experiment_id, ending.model_run, model.FOLDER)
        parts = [f"[{markdown_text(text)}]({link})" for text, link in links.items()]
        if not (shaky or ending.outcomes.get("diverged")):
            parts.append("Nothing diverged")
        return " · ".join(parts)

    def _curves_links(self, conditions: Mapping[str, Sequence[Mirror]]) -> dict[str, str]:
        """One for each condition in which more than the rate has a curve."""
        links: dict[str, str] = {}
        for condition, mirrors in conditions.items():
            curves = _curves_of(mirrors)
            scores = [*[*filter(views.is_training_loss, curves)][:1], *curves.keys() & {self.outline.metric}]
            if scores := scores or [name for name in curves if name not in ("lr", "momentum")][:2]:
                name = f"Curves with {shortened(condition)}" if len(conditions) > 1 else "Curves"
                listed = ", ".join(f"'{mirror.run_id}'" for mirror in mirrors)
                metrics = {metric: curves[metric] for metric in ("lr", *scores) if metric in curves}
                suffix = f"-{len(links)}" if links else ""
                links[name] = self._curves(name, suffix, f"attributes.run_id IN ({listed})", metrics)
        return links

    def _curves(self, name: str, suffix: str, search: str, metrics: Mapping[str, Sequence[Array]]) -> str:
        view = views.curves_view(self._named(name), name, search, metrics)
        self._views[views.VIEW_TAG + self.run_id + suffix] = view
        return views.view_link(self.store.experiment_id, self.run_id + suffix, "CHART")

    def _table(self, name: str, suffix: str, condition: str, widths: Mapping[str, int]) -> str:
        key, search = f"{self.run_id}-{suffix}", f"tags.sweep='{self.outline.sweep}' and {condition}"
        self._views[views.VIEW_TAG + key] = views.table_view(self._named(name), search, widths)
        return views.view_link(self.store.experiment_id, key, "TABLE")

    def _named(self, view: str) -> str:
        day = time.strftime("%Y-%m-%d %H:%M", time.localtime(self.outline.began / 1000))
        return f"{view}: {self.outline.title}, {day}"


def _curves_of(mirrors: Sequence[Mirror]) -> dict[str, list[Array]]:
    """The values of each metric, in the runs that have more than one."""
    curves: dict[str, list[Array]] = {}
    for mirror in mirrors:
        points = mirror.folder.points.read()
        for code, name in enumerate(mirror.folder.points.names()):
            if len(values := points["value"][points["metric"] == code]) > 1:
                curves.setdefault(name, []).append(values)
    return curves
