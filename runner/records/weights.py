"""A trained model in one file, with the encoding that its inputs need.

An MLP has `0.weight` (inputs × outputs), `0.bias` and so on. An RBM has `weight` (visible × hidden), `visible_bias`
and `hidden_bias`, always uncentred.
"""

from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path

from runner.data.encoding import Encoding
from runner.migrations import tables
from runner.models.base import Model
from runner.models.trained import Trained, restore
from runner.records.files import read_arrays, write_arrays
from runner.settings import Array


def save_weights(path: Path, model: Model, encoding: Encoding, weights: Mapping[str, Array]) -> None:
    write_arrays(path, weights, {"kind": model.kind, "model": vars(model), "encoding": asdict(encoding)}, synced=False)


def load_weights(path: Path) -> Trained:
    weights, about = read_arrays(path)
    return restore(about["kind"], about["model"], weights, Encoding(**tables.encoding(about["encoding"])))
