"""One folder's run in MLflow. Every step here may be repeated, after an error or by a later process."""

import contextlib
import time
from collections.abc import Sequence

from runner.records.files import Damaged, read_json, write_json
from runner.records.folder import About, Folder
from runner.tracking import labels
from runner.tracking.store import Known, Store, Update

LIVE_SECONDS = 3.0  # between updates of a trial that is still training
NOTE = "mlflow.json"
_ARTIFACTS = ("config.yaml", "run.json", "weights.npz")


def now() -> int:
    return time.time_ns() // 10**6


class Mirror:
    def __init__(self, folder: Folder, about: About, tags: dict[str, str], report_link: str) -> None:
        self.folder, self.trial, self.report_link = folder, about.trial, report_link
        self.tags = labels.fitted(tags | about.provenance | about.trial["tags"])
        self.run_id, self.sent, self.is_closed = "", 0, False  # `sent` counts points
        self.due = time.monotonic() + LIVE_SECONDS

    def adopt(self, earlier: Sequence[Known], store: Store) -> None:
        """Go on with the run that an earlier writer made. That of an attempt which was given up is deleted."""
        for run in earlier:
            if run.tags.get("attempt") != self.tags.get("attempt"):
                if run.is_active:
                    store.delete(run.run_id)
                continue
            has_ended = run.status not in ("RUNNING", "KILLED") and self.folder.is_finished
            self.run_id, self.is_closed = run.run_id, has_ended or not run.is_active
            with contextlib.suppress(Damaged):
                if (note := read_json(self.folder.path / NOTE)) and note.get("run_id") == run.run_id:
                    self.sent = note["points"]

    @property
    def is_due(self) -> bool:
        return self.folder.is_finished or (time.monotonic() > self.due and len(self.folder.points) > self.sent)

    def next_update(self, limit: int, *, closing: bool) -> Update:
        """What MLflow lacks. The last update of a finished trial, or with `closing` of any, ends the run."""
        outcome, points = self.folder.outcome(), self.folder.points  # first: with an outcome, all points are written
        update = self.blank(self.tags)
        update.points, update.names = points.read(self.sent, limit), points.names()
        update.params = {} if self.sent else labels.params_of(self.trial)
        update.began = min(update.points["time"].tolist()[:1], default=update.began)
        if len(update.points) < limit:
            self.due = time.monotonic() + LIVE_SECONDS
            if closing or outcome.state != "interrupted":
                ending = {"outcome": outcome.state, "ending": str(outcome)}
                update.tags |= labels.fitted(
                    ending | {labels.DESCRIPTION: labels.description(outcome, self.report_link)}
                )
                update.artifacts = [path for name in _ARTIFACTS if (path := self.folder.path / name).exists()]
                update.status = labels.STATUS[outcome.state]
                update.ended = max(points.read(-1)["time"].tolist(), default=now())
        return update

    def blank(self, tags: dict[str, str]) -> Update:
        return Update(self.run_id, labels.name_of(self.trial), now(), dict(tags))

    def confirm(self, update: Update) -> None:
        """The note saves a later writer from sending the same points again."""
        self.run_id, self.sent = update.run_id, self.sent + len(update.points)
        self.is_closed = update.status != "RUNNING" or update.refusal is not None
        if update.status in ("RUNNING", "KILLED") and update.refusal is None and self.folder.path.exists():
            write_json(self.folder.path / NOTE, {"run_id": self.run_id, "points": self.sent})
