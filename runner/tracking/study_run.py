"""The run that stands for a whole sweep or comparison. Its trials are nested under it."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from runner.overrides import plain_text
from runner.records.points import POINT
from runner.records.summary import Summary
from runner.tracking import front_page, labels, model
from runner.tracking.mirror import now
from runner.tracking.ownership import is_here, place_tags
from runner.tracking.store import Known, Store, Update
from runner.tracking.views import Outline, run_link

_TRAINING = "Its trials are training."


class Findings(NamedTuple):
    summary: Summary
    outcomes: Mapping[str, int]  # how many of its runs ended in each way
    model_run: str  # the run that holds the leader's model, if any does


class StudyRun:
    def __init__(
        self, store: Store, root: Path, outline: Outline, earlier: Sequence[Known], earlier_tags: dict[str, str]
    ) -> None:
        """A copy of a folder may finish the original's run. Once that has a result, the copy gets a run of its own."""
        self.store, self.root, self.outline, self.earlier_tags = store, root, outline, earlier_tags
        here = [run for run in earlier if is_here(run, root)]
        unfinished = [run for run in earlier if not run.has_ended]
        self.known = next(iter(here or unfinished), None)
        self.run_id = self.known.run_id if self.known else ""
        self.place = place_tags(root, root) if here or not unfinished else {}
        self.advice = _TRAINING  # what the front page says of this study

    def opening(self) -> Update:
        update = self._update(_TRAINING)
        if not self.run_id:  # a param cannot change, and an extension may change what the trials share
            update.params = self.outline.params
        return update

    def opened(self, update: Update) -> None:
        self.run_id = update.run_id
        if self.known is None or not self.known.has_ended:
            self.show(update, curves=[])

    def interrupted(self, description: str) -> Update:
        self.advice = description
        update = self._update(description)
        update.status, update.ended = "KILLED", now()
        return update

    def finished(self, findings: Findings) -> Update:
        summary = findings.summary
        advice, _, evidence = summary.description.partition("\n\n")
        # The links go on top: lower down, MLflow's fade takes every click until Show more is chosen.
        paragraphs = [self._links(findings), advice, evidence]
        if findings.model_run:
            paragraphs.append(f"The leader's model, to load or to register: `{model.uri(findings.model_run)}`")
        update = self._update("\n\n".join(filter(None, paragraphs)))
        self.advice = advice
        update.tags |= labels.fitted({"leader": summary.leader, "advice": plain_text(advice)})
        if findings.model_run:
            update.tags["model_uri"] = model.uri(findings.model_run)
        update.artifacts = {Path(name).name: self.root / name for name in summary.attached}
        update.status, update.ended = labels.STATUS[summary.outcome], now()
        if self.known is None or self.known.tags.get(labels.DESCRIPTION) != update.tags[labels.DESCRIPTION]:
            step = findings.outcomes.get("completed", 0)  # so that an extension adds a point
            points = [(step, code, score, now()) for code, score in enumerate(summary.scores.values())]
            update.points, update.names = np.array(points, POINT), list(summary.scores)
        return update

    def show(self, update: Update, curves: Sequence[str]) -> None:
        """Bring the experiment's front page up to date with the run, unless somebody has deleted that."""
        if update.refusal is None:
            view = self.outline.curves_view(curves)
            front_page.show_study(self.store, self.run_id, self.outline.title, self.advice, view)

    def _update(self, description: str) -> Update:
        return Update(
            run_id=self.run_id,
            name=self.outline.title,
            began=now(),
            first_tags={"study": self.outline.sweep},
            tags=labels.fitted(self.place | {labels.NAME: self.outline.title, labels.DESCRIPTION: description}),
            earlier_tags=self.earlier_tags,
        )

    def _links(self, findings: Findings) -> str:
        experiment_id = self.store.experiment_id
        views = self.outline.links("", experiment_id, self.run_id)
        links = {}
        if "report.html" in findings.summary.attached:
            links["The report"] = run_link("", experiment_id, self.run_id, "report.html")
        elif plots := [name for name in findings.summary.attached if name.endswith(".png")]:
            links["The plot"] = run_link("", experiment_id, self.run_id, plots[0])
        links["Curves on one seed and split" if findings.summary.curves else "Curves"] = views["the leaders' curves"]
        links["Completed runs"] = views["every chart"]
        for outcome in ("diverged", "failed"):
            if count := findings.outcomes.get(outcome):
                links[f"What {outcome} ({count:,})"] = self.outline.search_link(
                    experiment_id, f"tags.outcome='{outcome}'"
                )
        shaky = sum(run["tags"]["diverged"] != "0" for run in findings.summary.tuning)
        if shaky:
            search = "tags.phase='tuning' and tags.diverged!='0'"
            links[f"Rates that diverged in tuning ({shaky:,})"] = self.outline.search_link(experiment_id, search)
        if findings.model_run:
            links["The leader's model"] = run_link("", experiment_id, findings.model_run, model.FOLDER)
        parts = [f"[{text}]({link})" for text, link in links.items()]
        if not (shaky or findings.outcomes.get("diverged")):
            parts.append("Nothing diverged")
        return " · ".join(parts)
