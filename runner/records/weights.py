"""A trained model in one file, with the encoding that its inputs need."""

import os
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path

from runner.data.encoding import Encoding
from runner.models import TrainedMLP, TrainedRBM
from runner.models.base import Model
from runner.records.files import read_arrays, write_arrays
from runner.records.run_folder import RunFolder
from runner.settings import Array


def save_weights(path: Path, model: Model, encoding: Encoding, weights: Mapping[str, Array]) -> None:
    write_arrays(path, weights, {"kind": model.kind, "model": asdict(model), "encoding": asdict(encoding)})


def load_weights(path: str | os.PathLike[str]) -> TrainedMLP | TrainedRBM:
    path = Path(path)
    weights, about = read_arrays(RunFolder(path).weights if path.is_dir() else path)
    encoding = Encoding(**about["encoding"])
    if about["kind"] == "rbm":
        return TrainedRBM(weights, encoding)
    return TrainedMLP(weights, encoding, about["model"]["activation"])
