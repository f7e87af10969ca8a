"""`predict`: a trained model's answer for each row of a file."""

import contextlib
import csv
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow.csv import write_csv

from runner.analysis.tables import no_formula
from runner.api.stored import load
from runner.cli.terminal import Terminal
from runner.data.tables.prediction import read_texts
from runner.models.trained import Trained, TrainedMLP
from runner.records.files import replacing
from runner.records.folder import Folder
from runner.settings import InputError


def predict(folder: Path, file: Path, output: Path, proba: bool, keep: Sequence[str] | None, force: bool) -> int:
    terminal = Terminal()
    model, origin = _model(folder, terminal)
    if not isinstance(model, TrainedMLP):
        raise InputError(
            f"the model in {folder} has no target to predict. In Python, runner.load gives its `transform`"
        )
    if proba and not model.classes:
        raise InputError(f"--proba needs classes, and the model in {folder} predicts a number")
    if output.exists() and file.exists() and output.samefile(file):
        raise InputError(f"-o {output} would overwrite the rows to predict from: choose another file")
    if not (force or _may_replace(output, file, model, keep or ())):
        raise InputError(f"-o {output} exists, and holds more than predictions: choose another file, or add --force")

    kept = read_texts(file, keep, model.encoding) if keep else {}
    with warnings.catch_warnings(record=True, action="always") as notes:
        answers = _with_probabilities(model, file) if proba else {"prediction": model.predict(file)}
    if clashes := sorted(kept.keys() & answers.keys()):
        raise InputError(f"--keep {clashes[0]}: the output has a column of that name. Rename it in {file}")
    _write(output, kept | answers)
    for note in dict.fromkeys(str(each.message) for each in notes or ()):
        terminal.warn(note)
    terminal.say(f"Predicted {len(answers['prediction']):,} row(s){origin}: {output}")
    return 0


def _model(folder: Path, terminal: Terminal) -> tuple[Trained, str]:
    """Of a sweep or a comparison it is the leader's, and the words say which that is."""
    if not (folder / "plan.json").exists() or Folder(folder).about_path.exists():
        return load(folder), ""
    from runner.stored import read_result  # which imports Matplotlib

    result = read_result(folder)
    model, run = result.model, result.leading_runs[0]
    if left := sum(each.outcome.state == "interrupted" for each in result.runs):
        terminal.warn(
            f"{left:,} of {len(result.runs):,} trials have not finished, so this model is only the best so far. "
            f"To finish them: {result.study.resume_command}"
        )
    return model, f" with the leader, {run.trial.name} ({folder / run.folder.path.name})"


def _may_replace(output: Path, file: Path, model: TrainedMLP, keep: Sequence[str]) -> bool:
    """Whether nothing would be lost but earlier predictions: any other column must be one of `file` too.

    A table with all the model's inputs may be its training data, whose target is called `prediction`.
    """
    if not (output.is_file() and output.stat().st_size):
        return True
    with output.open(encoding="utf-8", errors="replace") as text:
        header = next(csv.reader([text.readline(100_000).replace("\0", "")]), [])
    *others, last = [name for name in header if not name.startswith("probability_")] or [""]
    if last != "prediction" or set(others) <= set(keep):
        return last == "prediction"
    if model.encoding.columns and {column["name"] for column in model.encoding.columns} <= set(others):
        return False
    with contextlib.suppress(InputError):
        return bool(read_texts(file, others, model.encoding))
    return False


def _with_probabilities(model: TrainedMLP, file: Path) -> dict[str, Any]:
    """The likeliest class comes from the probabilities, so that the file is read only once."""
    probabilities, classes = model.predict_proba(file), model.classes or []
    columns = {f"probability_{label}": column for label, column in zip(classes, probabilities.T, strict=True)}
    return {"prediction": np.array(classes)[probabilities.argmax(axis=1)], **columns}


def _write(output: Path, columns: Mapping[str, Any]) -> None:
    """A file is replaced whole or not at all. A pipe or a device, such as /dev/stdout, cannot be replaced."""
    table = pa.table(list(map(_cells, columns.values())), list(map(no_formula, columns)))
    is_device = output.exists() and not output.is_file()
    with contextlib.suppress(BrokenPipeError), output.open("wb") if is_device else replacing(output.resolve()) as file:
        write_csv(table, file)


def _cells(column: Any) -> Any:
    if isinstance(column, np.ndarray) and column.dtype.kind in "iuf":
        return pa.array(column, from_pandas=True)
    codes, distinct = pd.Series(column).factorize(use_na_sentinel=False)
    return pa.array([no_formula(str(cell)) for cell in distinct], pa.string()).take(codes)
