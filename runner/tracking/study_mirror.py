"""A study's runs in MLflow: one for each trial, and for a sweep or a comparison one that holds its result."""

import collections
import hashlib
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from runner.records.files import Damaged, write_json
from runner.records.folder import Folder
from runner.records.points import POINT
from runner.records.summary import Summary
from runner.tracking import labels
from runner.tracking.mirror import NOTE, Mirror, now
from runner.tracking.store import Known, Store, Update
from runner.tracking.views import VIEW_TAG, Outline, run_link

_DELETED = {"outcome": "interrupted", "ending": "its folder was deleted", labels.DESCRIPTION: "Its folder was deleted."}


class StudyMirror:
    """After an error, make another: it starts from what the store has."""

    def __init__(self, store: Store, root: Path, outline: Outline) -> None:
        self.store, self.root, (self.sweep, self.title, self.began, *_) = store, root, outline
        self.mirrors: dict[str, Mirror] = {}
        self.refusals: list[str] = []
        self.earlier = collections.defaultdict[str, list[Known]](list)
        for run in store.find("sweep", self.sweep):
            self.earlier[run.tags.get("trial", "")].append(run)
        if not (root / NOTE).exists():
            write_json(root / NOTE, {})  # tells `rm` that there are runs
        self.study_run = next((run.run_id for run in store.find("study", self.sweep)), "")
        if self.title:
            store.tag_experiment(VIEW_TAG + self.sweep, outline.view())
            self.study_run = self._send([self._study("Its trials are training.")])[0].run_id

    def advance(self, *, closing: bool) -> bool:
        """Send one batch for the runs that are due, and say whether any was."""
        self._notice_folders()
        sending, room = {}, self.store.batch_points
        for mirror in self.mirrors.values():
            if room > 0 and not mirror.is_closed and (closing or mirror.is_due):
                try:
                    sending[mirror] = update = mirror.next_update(self.store.batch_points, closing=closing)
                except Damaged as error:
                    mirror.is_closed = True
                    self.refusals.append(str(error))
                    continue
                room -= max(len(update.points), self.store.batch_points // self.store.batch_runs)
        for mirror, update in zip(sending, self._send(list(sending.values())), strict=True):
            mirror.confirm(update)
        return bool(sending)

    def closing_batches(self) -> Iterator[None]:
        """Send what the command made after training, yielding after each batch."""
        summary = Summary.load(self.root)
        attached = [self.root / name for name in (summary.attached if summary else ())]
        updates = list(map(self._tuning, summary.tuning if summary else ()))
        if summary and (keeper := self.mirrors.get(summary.run or "")) and keeper.run_id:
            updates.append(update := keeper.blank({"report": "true"}))
            update.artifacts = [path for path in attached if path.suffix not in (".pdf", ".tex")]
            update.status = labels.STATUS[keeper.folder.outcome().state]
        if self.title:
            updates.append(update := self._study(summary.description if summary else "It was interrupted."))
            update.tags |= labels.fitted({"leader": summary.leader} if summary else {})
            update.artifacts, update.ended = attached, now()
            update.status = labels.STATUS[summary.outcome if summary else "interrupted"]
        for first in range(0, len(updates), self.store.batch_runs):
            self._send(updates[first : first + self.store.batch_runs])
            yield

    def abandon(self) -> None:
        """End the runs of a folder that is gone."""
        updates = [each.blank(_DELETED) for each in self.mirrors.values() if each.run_id and not each.is_closed]
        for update in (updates := updates + [self._study("Its folder was deleted.")] * bool(self.title)):
            update.status, update.ended = "KILLED", now()
        self._send(updates)

    @property
    def main_run(self) -> str:
        """The one to open first."""
        return self.study_run or next((mirror.run_id for mirror in self.mirrors.values()), "")

    def _notice_folders(self) -> None:
        names = {".", *(entry.name for entry in os.scandir(self.root) if entry.name.isdecimal())}
        link = run_link("", self.store.experiment_id, self.study_run, "report.html") * bool(self.study_run)
        for number, name in sorted((int(name.strip(".") or 0), name) for name in names - self.mirrors.keys()):
            if about := (folder := Folder(self.root / name)).about():
                tags = {"sweep": self.sweep, "trial": f"{self.sweep}-{number}", "folder": str(folder.path)}
                (mirror := Mirror(folder, about, tags, link)).adopt(self.earlier[tags["trial"]], self.store)
                self.mirrors[name] = mirror

    def _study(self, description: str) -> Update:
        tags = {"study": self.sweep, "folder": str(self.root), labels.DESCRIPTION: description}
        return Update(self.study_run, self.title, now(), labels.fitted(tags))

    def _tuning(self, run: dict[str, Any]) -> Update:
        """Its mean score stands at the number of replicates, so that an extension adds a point."""
        digest = hashlib.sha256(json.dumps(run["trial"]["settings"]).encode()).hexdigest()[:12]
        tags = run["tags"] | {"sweep": self.sweep, "trial": f"{self.sweep}-{digest}", "folder": str(self.root)}
        counts = f"Tuning: the mean of {tags['replicates']} replicate(s), of which {tags['diverged']} diverged."
        known = next(iter(self.earlier[tags["trial"]]), None)
        update = Update(known.run_id if known else "", labels.name_of(run["trial"]), self.began, {}, ended=now())
        update.tags, update.status = labels.fitted(tags | {labels.DESCRIPTION: counts}), labels.STATUS[tags["outcome"]]
        if not known or known.status == "RUNNING" or known.tags["replicates"] != tags["replicates"]:
            points = [(int(tags["replicates"]), code, x, now()) for code, x in enumerate(run["metrics"].values())]
            update.points, update.names = np.array(points, POINT), list(run["metrics"])
            update.params = labels.params_of(run["trial"])
        return update

    def _send(self, updates: list[Update]) -> list[Update]:
        if updates:
            self.store.write(updates)
        self.refusals += [
            f"the run {update.name} was refused: {update.refusal}" for update in updates if update.refusal
        ]
        return updates
