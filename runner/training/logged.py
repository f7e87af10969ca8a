"""Finds what a script has logged in its trial's folder: to TensorBoard, or by its own calls to MLflow."""

import collections
from collections.abc import Iterator
from pathlib import Path

from runner.records import mlruns
from runner.records.tensorboard import event_folders, read_scalars
from runner.training.printed import Value


def from_mlflow(folder: Path, since: float) -> Iterator[Value]:
    """What is older than `since` is of an earlier attempt."""
    for name, value, step, time in mlruns.metrics(folder):
        if time >= int(1000 * since):
            yield Value(name, value, step or None)  # a call that gives no step logs 0


def from_tensorboard(folder: Path, since: float) -> Iterator[Value]:
    """A tag that several folders hold, as Keras's `train` and `validation` do, gets its folder's name before it."""
    tags = {run: {each.tag for each in read_scalars(run) if each.time >= since} for run in event_folders(folder)}
    holders = collections.Counter(tag for own in tags.values() for tag in own)
    for run in tags:
        for tag, step, value, time in read_scalars(run):
            if time >= since:
                is_shared = holders[tag] > 1 and run != folder
                yield Value(f"{run.name}/{tag}" if is_shared else tag, value, step)
