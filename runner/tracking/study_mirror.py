"""A study's runs in MLflow: one for each trial, and for a sweep or a comparison one that holds its result."""

import collections
import hashlib
import json
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from runner.overrides import markdown_text
from runner.records.files import Damaged
from runner.records.folder import About, Folder
from runner.records.made import Made
from runner.records.points import POINT
from runner.records.summary import Summary
from runner.styles import COLORS
from runner.tracking import edits, labels, model
from runner.tracking.mirror import Mirror, now
from runner.tracking.place import is_here, place_tags
from runner.tracking.store import Known, Store, Update
from runner.tracking.study_run import Ending, StudyRun
from runner.tracking.views import Outline, run_link

_DELETED = {"outcome": "interrupted", "ending": "its folder was deleted", labels.DESCRIPTION: "Its folder was deleted."}


class StudyMirror:
    """After an error, make another: it starts from what the store has."""

    def __init__(self, store: Store, root: Path, outline: Outline) -> None:
        self.store, self.root, self.outline = store, root, outline
        self.made = Made(root)
        self.mirrors: dict[str, Mirror] = {}  # under the names of their folders
        self.refusals: list[str] = []
        self.failure = ""  # the error with which the command ended
        self.is_behind = False  # whether the latest batch was full
        self.earlier = collections.defaultdict[str, list[Known]](list)  # under their tag `trial`
        ours = store.get(self.made.runs())
        for run in ours:
            self.earlier[run.tags.get("trial", "")].append(run)
        self.study: StudyRun | None = None
        if outline.title:
            self.study = StudyRun(store, root, outline, [run for run in ours if "study" in run.tags])
            (update,) = self._send([self.study.opening()])
            self.study.opened(update)

    def advance(self, *, closing: bool) -> bool:
        """Send one batch for the runs that are due, and say whether any was."""
        self._notice_folders()
        sending, room = {}, self.store.batch_points
        for mirror in self.mirrors.values():
            if room > 0 and not mirror.is_closed and (closing or mirror.is_due):
                try:
                    update = mirror.next_update(self.store.batch_points, closing=closing, failure=self.failure)
                except Damaged as error:
                    mirror.is_closed = True
                    self.refusals.append(str(error))
                    continue
                sending[mirror] = update
                room -= max(len(update.points), self.store.batch_points // self.store.batch_runs)
        self.is_behind = room <= 0
        self._send(list(sending.values()))
        for mirror, update in sending.items():
            mirror.confirm(update, self.made)
        return bool(sending)

    def closing_batches(self) -> Iterator[None]:
        """Send what the command made after training, yielding after each batch."""
        summary = Summary.load(self.root)
        if summary is None:
            if self.study and self.failure:
                self._send([self.study.stopped(f"**Failed**: {markdown_text(self.failure)}", "FAILED")])
            elif self.study:
                self._send([self.study.stopped("It was interrupted.")])
            return

        updates = [*filter(None, map(self._tuning, summary.tuning)), *self._colorings(summary.colors)]
        for first in range(0, len(updates), self.store.batch_runs):
            self._send(updates[first : first + self.store.batch_runs])
            yield
        model_run = self._attach_to_leader(summary)
        yield
        if self.study:
            outcomes = [mirror.state for mirror in self.mirrors.values()]
            outcomes += [run["tags"]["outcome"] for run in summary.tuning]
            curves = {key: [*filter(None, map(self.mirrors.get, names))] for key, names in summary.compared.items()}
            ending = Ending(summary, collections.Counter(outcomes), curves, model_run)
            (update,) = self._send([self.study.finished(ending)])
            self.study.save_views(update)

    def abandon(self) -> None:
        """End the runs of a folder that is gone."""
        updates = [mirror.blank() for mirror in self.mirrors.values() if mirror.run_id and not mirror.is_closed]
        for update in updates:
            update.tags, update.status, update.ended = _DELETED, "KILLED", now()
        if self.study:
            updates.append(self.study.stopped("Its folder was deleted."))
        self._send(updates)

    @property
    def link(self) -> str:
        """The one to open first, once there is any."""
        if self.study:
            return self.study.link
        run_id = next((mirror.run_id for mirror in self.mirrors.values()), "")
        return run_id and run_link(self.store.experiment_id, run_id)

    def _notice_folders(self) -> None:
        names = {entry.name for entry in os.scandir(self.root) if entry.name.isdecimal()}
        self.made.refresh()
        for name in [".", *sorted(names - self.mirrors.keys(), key=int)]:
            folder = Folder(self.root / name)
            if name in self.mirrors or not self.made.owns(folder.about_path):
                continue
            if about := folder.about():
                self.mirrors[name] = self._mirror(folder, about, number=0 if name == "." else int(name))

    def _mirror(self, folder: Folder, about: About, number: int) -> Mirror:
        identity = self._identity(str(number))
        link = run_link(self.store.experiment_id, self.study.run_id) if self.study else ""
        mirror = Mirror(folder, about, identity, place_tags(self.root, folder.path), link)
        mirror.color = COLORS[number % len(COLORS)]  # until the report gives one. Left alone, the UI draws runs alike
        for run in self.earlier[identity["trial"]]:
            if run.tags.get("attempt") == mirror.first_tags.get("attempt"):
                mirror.adopt(run, is_here=is_here(run, self.root))
            elif run.is_active and is_here(run, self.root) and not edits.is_edited(run.tags, labels.DESCRIPTION):
                self.store.delete(run.run_id)  # an attempt that was given up
        return mirror

    def _identity(self, trial: str) -> dict[str, str]:
        tags = {"sweep": self.outline.sweep, "trial": f"{self.outline.sweep}-{trial}"}
        if self.study and self.study.run_id:
            tags[labels.PARENT] = self.study.run_id
        return tags

    def _colorings(self, colors: dict[str, str]) -> Iterator[Update]:
        """Give each run the colour that it has in the report."""
        for name, color in colors.items():
            mirror = self.mirrors.get(name)
            if mirror and mirror.run_id and mirror.color != color:
                update = mirror.blank()
                update.tags = {labels.COLOR: color}
                yield update

    def _attach_to_leader(self, summary: Summary) -> str:
        """Give the leader's run the report and the model. Returns its id, if it has a model."""
        leader = self.mirrors.get(summary.run or "")
        if leader is None or not leader.run_id:
            return ""
        update = leader.blank()
        update.tags = {"report": "true"}
        with tempfile.TemporaryDirectory() as scratch:
            files = model.files(leader.folder.weights_path, Path(scratch)) if summary.scores else {}
            if leader.place or not self.study:  # or else it has the report of the study that this is a copy of
                reports = [name for name in summary.attached if not name.endswith((".pdf", ".tex"))]
                update.artifacts = {Path(name).name: self.root / name for name in reports}
            if files:
                update.artifacts |= {f"{model.FOLDER}/{name}": path for name, path in files.items()}
                update.tags |= model.tags(leader.run_id)
            self._send([update])
            if files and update.refusal is None and not leader.has_model:
                self.store.log_model(leader.run_id, model.name_of(summary.leader), files)
        return leader.run_id if files else ""

    def _tuning(self, run: dict[str, Any]) -> Update | None:
        """Its mean score stands at the number of replicates, so that an extension adds a point."""
        trial, tags = run["trial"], dict(run["tags"])
        identity = self._identity(hashlib.sha256(json.dumps(trial["settings"]).encode()).hexdigest()[:12])
        counts = {key: tags.pop(key) for key in ("replicates", "diverged", "outcome")}
        earlier = self.earlier[identity["trial"]]
        if any(known.has_ended and known.tags.get("replicates") == counts["replicates"] for known in earlier):
            return None
        description = (
            f"Tuning: the mean of {counts['replicates']} replicate(s), of which {counts['diverged']} diverged."
        )
        shown = {labels.DESCRIPTION: description} | ({labels.COLOR: run["color"]} if "color" in run else {})
        points = [(int(counts["replicates"]), code, x, now()) for code, x in enumerate(run["metrics"].values())]
        return Update(
            run_id=next((known.run_id for known in earlier if is_here(known, self.root)), ""),
            name=labels.name_of(trial),
            began=self.outline.began,
            first_tags=labels.fitted(tags | identity),
            tags=labels.fitted(counts | place_tags(self.root, self.root) | shown),
            params=labels.params_of(trial),
            points=np.array(points, POINT),
            names=list(run["metrics"]),
            status=labels.STATUS[counts["outcome"]],
            ended=now(),
        )

    def _send(self, updates: list[Update]) -> list[Update]:
        if updates:
            with tempfile.TemporaryDirectory() as scratch:
                for update in updates:
                    update.mask(Path(scratch))
                self.store.write(updates, record=self.made.add_run)
        refused = [update for update in updates if update.refusal]
        self.refusals += [f"the run {update.name} was refused: {update.refusal}" for update in refused]
        return updates
