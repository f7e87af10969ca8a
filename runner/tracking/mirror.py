"""One folder's run in MLflow. Every step here may be repeated, after an error or by a later process."""

import contextlib
import time

from runner.logs import mlruns
from runner.records.files import Damaged, as_json, read_json
from runner.records.folder import OUTPUT, About, Folder
from runner.records.made import InTheWay, Made
from runner.tracking import labels, model
from runner.tracking.store import Known, Update

LIVE_SECONDS = 3.0  # between updates of a trial that is still training
ENOUGH_POINTS = 1000  # to send sooner, so that the writer does not end far behind the trials
MOST_OUTPUT_BYTES = 10**7  # a longer log stays in the folder alone
NOTE = "mlflow.json"
_ARTIFACTS = ("config.yaml", "run.json", "weights.npz")


def now() -> int:
    return time.time_ns() // 10**6


class Mirror:
    def __init__(
        self, folder: Folder, about: About, identity: dict[str, str], place: dict[str, str], study_link: str
    ) -> None:
        self.folder, self.trial, self.study_link = folder, about.trial, study_link
        self.first_tags = labels.fitted(identity | about.provenance | about.trial["tags"])
        self.place = labels.fitted(place)  # none, if the run was made for another copy of this folder
        self.run_id = ""
        self.color = ""  # the latest that it was given
        self.has_model = False
        self.points_sent = 0
        self.is_closed = False
        self.state = "interrupted"  # how the trial has ended, as far as is known
        self.due = time.monotonic() + LIVE_SECONDS

    def adopt(self, run: Known, *, is_here: bool) -> None:
        """Go on with the run that an earlier writer made."""
        self.run_id = run.run_id
        self.color, self.has_model = run.tags.get(labels.COLOR, ""), model.ID in run.tags
        self.is_closed = (run.has_ended and self.folder.is_finished) or not run.is_active
        if not is_here:
            self.place = {}
        with contextlib.suppress(Damaged):
            self.state = self.folder.outcome().state
            note = read_json(self.folder.path / NOTE)
            if note and note.get("run_id") == run.run_id:
                self.points_sent = note["points"]

    @property
    def is_due(self) -> bool:
        if self.folder.is_finished:
            return True
        unsent = len(self.folder.points) - self.points_sent
        return unsent >= ENOUGH_POINTS or (time.monotonic() > self.due and (not self.run_id or unsent > 0))

    def next_update(self, limit: int, *, closing: bool, failure: str = "") -> Update:
        """What MLflow lacks. The last update of a finished trial, or with `closing` of any, ends the run."""
        outcome, points = self.folder.outcome(), self.folder.points  # first: with an outcome, all points are written
        self.state = outcome.state
        update = self.blank()
        update.status = "RUNNING"
        update.points, update.names = points.read(self.points_sent, limit), points.names()
        if not self.run_id:
            update.tags |= self.place | {labels.COLOR: self.color}
        if not self.points_sent:
            update.params = labels.params_of(self.trial)
        if len(update.points):
            update.began = int(update.points["time"][0])
        if len(update.points) == limit:
            return update

        self.due = time.monotonic() + LIVE_SECONDS
        if closing or outcome.state != "interrupted":
            description = labels.description(outcome, failure, self.study_link)
            ending = {"outcome": outcome.state, "ending": str(outcome), labels.DESCRIPTION: description}
            update.tags |= self.place | labels.fitted(ending)
            paths = [self.folder.path / name for name in _ARTIFACTS]
            update.artifacts = {path.name: path for path in paths if path.exists()}
            if "command" in self.trial["config"]["model"]:
                self._add_scripts_own(update)
            update.status = "FAILED" if failure and not self.folder.is_finished else labels.STATUS[outcome.state]
            update.ended = max(points.read(-1)["time"].tolist(), default=now())
        return update

    def _add_scripts_own(self, update: Update) -> None:
        """Its output, and what it logged by its own calls to MLflow. Its metrics are among the points already."""
        if self.folder.is_finished:  # a param cannot change with a later attempt
            params = mlruns.params(self.folder.out)
            update.params |= labels.as_params({f"script.{key}": value for key, value in params.items()})
            update.artifacts = mlruns.artifacts(self.folder.out) | update.artifacts
        output = self.folder.path / OUTPUT
        if output.exists() and output.stat().st_size <= MOST_OUTPUT_BYTES:
            update.artifacts[OUTPUT] = output

    def blank(self) -> Update:
        return Update(run_id=self.run_id, name=labels.name_of(self.trial), began=now(), first_tags=self.first_tags)

    def confirm(self, update: Update, made: Made) -> None:
        """The note saves a later writer from sending the same points again."""
        self.run_id = update.run_id
        self.points_sent += len(update.points)
        self.is_closed = update.status != "RUNNING" or update.refusal is not None
        if (not self.is_closed or self.state == "interrupted") and update.refusal is None and self.folder.path.exists():
            with contextlib.suppress(InTheWay):
                made.write(self.folder.path / NOTE, as_json({"run_id": self.run_id, "points": self.points_sent}))
