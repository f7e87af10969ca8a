"""Opens what earlier commands stored."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from runner.models.trained import Trained
from runner.records.folder import Folder
from runner.records.weights import load_weights

if TYPE_CHECKING:
    from runner.analysis.result import Result


def results(folder: str | os.PathLike[str]) -> "Result":
    """The result of the command that made this folder, or a comparison's standings so far. Nothing is written."""
    from runner.stored import read_result  # a program that only predicts does without Matplotlib

    return read_result(Path(folder).expanduser(), so_far=True)


def load(path: str | os.PathLike[str]) -> Trained:
    """The trained model in a run's folder or a weights.npz; of a sweep or a comparison, the leader's."""
    path = Path(path).expanduser()
    if not path.is_dir():
        return load_weights(path)
    folder = Folder(path)
    is_run = folder.about_path.exists() and folder.weights_path.exists()
    if (path / "plan.json").exists() and not is_run:
        from runner.stored import read_result

        return read_result(path).model
    return load_weights(folder.weights_path)
