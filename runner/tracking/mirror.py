"""One run folder's run in MLflow. Every step here may be repeated, after an error or by a later process."""

import json
import time
from typing import Any

from mlflow.entities import Run, ViewType

from runner.overrides import describe, flatten
from runner.records.files import Damaged, read_json, write_json
from runner.records.folder import Folder
from runner.tracking.store import Batch, Store

LIVE_SECONDS = 3.0  # between updates of a trial that is still training
_ARTIFACTS = ("config.yaml", "run.json", "weights.npz")
_STATUS = {"completed": "FINISHED", "diverged": "FINISHED", "failed": "FAILED", "interrupted": "KILLED"}
_DELETED = {"outcome": "interrupted", "ending": "its folder was deleted"}


class Mirror:
    def __init__(self, store: Store, folder: Folder, trial: dict[str, Any], tags: dict[str, str]) -> None:
        self.store, self.folder, self.trial, self.tags = store, folder, trial, tags
        self.note = folder.path / "mlflow.json"
        self.run_id = ""
        self.sent = 0  # points
        self.is_closed = False
        self.due = time.monotonic() + LIVE_SECONDS

    @property
    def is_due(self) -> bool:
        return self.folder.is_finished or (time.monotonic() > self.due and len(self.folder.points) > self.sent)

    def next_batch(self, limit: int, *, closing: bool) -> Batch:
        """What MLflow lacks. The last batch of a finished trial, or with `closing` of any, carries its outcome."""
        self.run_id = self.run_id or self._open()
        outcome = self.folder.outcome()  # read first: once there is one, all points have been written
        points = self.folder.points.read(self.sent, limit)
        tags: dict[str, str] = {}
        if len(points) < limit:
            self.due = time.monotonic() + LIVE_SECONDS
            if closing or outcome.state != "interrupted":
                tags = {"outcome": outcome.state, "ending": str(outcome)}
        values = {} if self.sent else flatten(self.trial["config"]) | self.trial["choices"]
        params = {key: value if isinstance(value, str) else json.dumps(value) for key, value in values.items()}
        return Batch(self.run_id, points, self.folder.points.names(), params, tags)

    def confirm(self, batch: Batch) -> None:
        """Note that `batch` is stored, and after the last one end the run."""
        if self.is_closed:
            return
        self.sent += len(batch.points)
        if outcome := batch.tags.get("outcome"):
            for path in (self.folder.path / name for name in _ARTIFACTS):
                if path.exists():
                    self.store.client.log_artifact(self.run_id, str(path))
            ended = max(self.folder.points.read(-1)["time"].tolist(), default=None)
            self.store.client.set_terminated(self.run_id, _STATUS[outcome], ended)
        finished = outcome not in (None, "interrupted")
        self.is_closed = outcome is not None
        write_json(self.note, {"run_id": self.run_id, "points": self.sent, "finished": finished})

    def abandon(self) -> None:
        """End the run of a folder that is gone."""
        if self.run_id and not self.is_closed:
            self.store.log([Batch(self.run_id, self.folder.points.read(0, 0), [], {}, _DELETED)])
            self.store.client.set_terminated(self.run_id, "KILLED")
        self.is_closed = True

    def _open(self) -> str:
        """Find the run that an earlier writer made, or make it. That of an attempt which was given up is deleted."""
        client, experiment = self.store.client, self.store.experiment_id
        try:
            note = read_json(self.note)
        except Damaged:
            note = {}
        if note is None:
            write_json(self.note, {})  # from here on the run may exist, even if we never learn its id
        else:
            for run in client.search_runs([experiment], f"tags.trial = '{self.tags['trial']}'", ViewType.ALL):
                if run.data.tags.get("attempt") == self.tags.get("attempt"):
                    return self._reopen(run, note)
                client.delete_run(run.info.run_id)
        began = min(self.folder.points.read(0, 1)["time"].tolist(), default=None)
        return str(client.create_run(experiment, began, self.tags, describe(self.trial["settings"])[:250]).info.run_id)

    def _reopen(self, run: Run, note: dict[str, int]) -> str:
        if note.get("run_id") == run.info.run_id:
            self.sent, self.is_closed = note["points"], bool(note["finished"])
        if run.info.lifecycle_stage != "active":  # the user deleted it
            self.is_closed = True
        if not self.is_closed:
            self.store.client.update_run(run.info.run_id, "RUNNING")
        return str(run.info.run_id)
