"""Finds the logs under a folder, and reads a log of any kind."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from runner.logs import mlruns, settings, tensorboard, text
from runner.logs.settings import Setting
from runner.logs.values import Value

TRAINER_STATE = "trainer_state.json"  # Transformers copies it into each checkpoint
SNAPSHOT = re.compile(r"(checkpoint|ckpt|epoch|(global_)?step|iter)[-_=]?\d+", re.IGNORECASE)


class Tree(NamedTuple):
    """A folder, with only what bears on runs."""

    path: Path
    logs: list[Path]
    settings: list[Path]
    children: list["Tree"]
    is_mlflow_run: bool = False

    def walk(self) -> Iterator["Tree"]:
        yield self
        for child in self.children:
            yield from child.walk()


def log_files(root: Path) -> list[Path]:
    """Every log at or under `root`, oldest first."""
    if not root.is_dir():
        return [root] if root.is_file() else []
    return sorted((log for tree in scan(root).walk() for log in tree.logs), key=lambda log: log.stat().st_mtime_ns)


def entries(file: Path) -> Iterator[Value | Setting]:
    if mlruns.metric_of(file):
        return mlruns.entries(file)
    return tensorboard.entries(file) if tensorboard.is_log(file.name) else text.entries(file)


def scan(folder: Path) -> Tree:
    """Hidden folders are passed over, and so are links to folders, and checkpoints that repeat a later log."""
    _, folders, names = next(os.walk(folder), (folder, [], []))
    if mlruns.META in names:
        if mlruns.RUN_ID.fullmatch(folder.name):
            return Tree(folder, list(mlruns.files(folder, "metrics").values()), [], [], is_mlflow_run=True)
        folders = list(filter(mlruns.RUN_ID.fullmatch, folders)) or folders  # an experiment also holds its models
    names = sorted(name for name in names if not name.startswith("."))
    logs = [folder / name for name in names if tensorboard.is_log(name) or text.is_log(name)]
    beside = [folder / name for name in [*names, *folders] if settings.holds_settings(name)]
    inner = [folder / name for name in sorted(folders) if not name.startswith(".")]
    children = [tree for tree in (scan(path) for path in inner if not path.is_symlink()) if any(tree[1:])]
    others = [each for each in children if not SNAPSHOT.fullmatch(each.path.name)]
    if TRAINER_STATE not in names:
        others += _joined([each for each in children if SNAPSHOT.fullmatch(each.path.name)])
    return Tree(folder, list(filter(Path.is_file, logs)), beside, others)


def _joined(snapshots: list[Tree]) -> list[Tree]:
    """Folders such as `epoch_1` and `epoch_2` as one, with their logs in order."""
    snapshots = sorted(snapshots, key=lambda tree: int(re.sub(r"\D", "", tree.path.name)))
    if not snapshots or any(log.name == TRAINER_STATE for log in snapshots[-1].logs):
        return snapshots[-1:]
    return [snapshots[-1]._replace(logs=[log for tree in snapshots for log in tree.logs])]
