"""Finds what a script has logged in its trial's folder: to TensorBoard, or by its own calls to MLflow."""

import collections
from collections.abc import Iterator
from pathlib import Path

from runner.records.tensorboard import event_folders, read_scalars
from runner.training.printed import Value

MLFLOW = "mlruns"


def mlflow_variables(folder: Path) -> dict[str, str | None]:
    """They send a script's MLflow calls to plain files, which any version writes and which need no server."""
    ours = {"MLFLOW_TRACKING_URI": (folder / MLFLOW).as_uri(), "MLFLOW_ALLOW_FILE_STORE": "true"}
    return ours | dict.fromkeys(["MLFLOW_RUN_ID", "MLFLOW_EXPERIMENT_ID"])


def from_mlflow(folder: Path, since: float) -> Iterator[Value]:
    """A metric is a file with a line for each value: the time in milliseconds, the value and the step."""
    for metrics in sorted(folder.glob(f"{MLFLOW}/*/*/metrics"), key=lambda path: path.stat().st_mtime):
        for path in filter(Path.is_file, sorted(metrics.rglob("*"))):
            name = path.relative_to(metrics).as_posix()
            with path.open() as lines:
                for time, value, step, *_ in (line.split() for line in lines if line.endswith("\n")):
                    if int(time) >= int(1000 * since):
                        yield Value(name, float(value), int(step) or None)  # a call that gives no step logs 0


def from_tensorboard(folder: Path, since: float) -> Iterator[Value]:
    """A tag that several folders hold, as Keras's `train` and `validation` do, gets its folder's name before it."""
    tags = {run: {each.tag for each in read_scalars(run) if each.time >= since} for run in event_folders(folder)}
    holders = collections.Counter(tag for own in tags.values() for tag in own)
    for run in tags:
        for tag, step, value, time in read_scalars(run):
            if time >= since:
                is_shared = holders[tag] > 1 and run != folder
                yield Value(f"{run.name}/{tag}" if is_shared else tag, value, step)
