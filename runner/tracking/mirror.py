"""One run folder's run in MLflow. Every step here may be repeated, after an error or by a later process."""

import json
import time

from mlflow.entities import Run, ViewType

from runner.records.files import read_json, write_json
from runner.records.plan import Job, flatten
from runner.records.run_folder import RunFolder
from runner.tracking.store import Batch, Store

LIVE_SECONDS = 3.0  # between updates of a trial that is still training
_ARTIFACTS = ("config.yaml", "run.json", "weights.npz")
_STATUS = {"completed": "FINISHED", "diverged": "FINISHED", "failed": "FAILED", "interrupted": "KILLED"}


class Mirror:
    def __init__(self, store: Store, folder: RunFolder, job: Job, tags: dict[str, str]) -> None:
        self.store, self.folder, self.job, self.tags = store, folder, job, tags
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
        result = self.folder.result()  # read first: once there is one, all points have been written
        points = self.folder.points.read(self.sent, limit)
        tags: dict[str, str] = {}
        if len(points) < limit:
            self.due = time.monotonic() + LIVE_SECONDS
            if closing or result.outcome != "interrupted":
                tags = {"outcome": result.outcome, "ending": str(result)}
        values = {} if self.sent else flatten(self.job.config) | self.job.choices
        params = {key: value if isinstance(value, str) else json.dumps(value) for key, value in values.items()}
        return Batch(self.run_id, points, params, tags)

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
        write_json(self.note, {"run_id": self.run_id, "points": self.sent, "finished": finished})
        self.is_closed = outcome is not None

    def _open(self) -> str:
        """Find the run that an earlier attempt made, or make it."""
        client, experiment = self.store.client, self.store.experiment_id
        if (note := read_json(self.note)) is None:
            write_json(self.note, {})  # from here on the run may exist, even if we never learn its id
        elif found := client.search_runs([experiment], f"tags.trial = '{self.tags['trial']}'", ViewType.ALL):
            return self._reopen(found[0], note)
        began = min(self.folder.points.read(0, 1)["time"].tolist(), default=None)
        return str(client.create_run(experiment, began, self.tags, self.job.name[:250]).info.run_id)

    def _reopen(self, run: Run, note: dict[str, int]) -> str:
        if note.get("run_id") == run.info.run_id:
            self.sent, self.is_closed = note["points"], bool(note["finished"])
        if run.info.lifecycle_stage != "active":  # the user deleted it
            self.is_closed = True
        if not self.is_closed:
            self.store.client.update_run(run.info.run_id, "RUNNING")
        return str(run.info.run_id)
