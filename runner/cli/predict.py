"""`predict`: a trained model's answer for each row of a file."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from runner.analysis.tables import as_csv, frame
from runner.api.stored import load
from runner.cli.terminal import Terminal
from runner.data.tables.prediction import read_texts
from runner.models.trained import TrainedMLP
from runner.records.files import write_bytes
from runner.settings import InputError


def predict(folder: Path, file: Path, output: Path, proba: bool, keep: Sequence[str] | None) -> int:
    model, terminal = load(folder), Terminal()
    if not isinstance(model, TrainedMLP):
        raise InputError(
            f"the model in {folder} has no target to predict. In Python, runner.load gives its `transform`"
        )
    if proba and not model.classes:
        raise InputError(f"--proba needs classes, and the model in {folder} predicts a number")
    if output.exists() and file.exists() and output.samefile(file):
        raise InputError(f"-o {output} would overwrite the rows to predict from: choose another file")

    kept = read_texts(file, keep, model.encoding) if keep else {}
    with warnings.catch_warnings(record=True, action="always") as notes:
        answers: dict[str, Any] = {"prediction": model.predict(file)}
        if proba:
            names = [f"probability_{label}" for label in model.classes or ()]
            answers |= zip(names, model.predict_proba(file).T, strict=True)
    for name in kept.keys() & answers.keys():
        raise InputError(f"--keep {name}: the output has a column of that name. Rename it in {file}")
    _write(output, as_csv(frame(kept | answers)))
    for note in dict.fromkeys(str(each.message) for each in notes or ()):
        terminal.warn(note)
    terminal.say(f"Predicted {len(answers['prediction']):,} row(s): {output}")
    return 0


def _write(output: Path, content: bytes) -> None:
    """A file is replaced whole or not at all. A pipe or a device, such as /dev/stdout, cannot be replaced."""
    if output.exists() and not output.is_file():
        output.write_bytes(content)
    else:
        write_bytes(output.resolve(), content)
