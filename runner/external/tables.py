"""Tables of runs, from a file or from memory, in whichever shape."""

import contextlib
import re
import sqlite3
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from runner.data.messages import Fault
from runner.data.options import Dialect
from runner.data.tables.cells import Cells
from runner.data.tables.formats import open_file
from runner.data.tables.sheets import Sheet, from_columns, name_key
from runner.data.tables.totals import is_summary_label, summary_rows
from runner.external.curves import step_column
from runner.external.request import Question, Request
from runner.external.runs import RUN, DataFrame, Runs, column_like, id_columns
from runner.overrides import flatten
from runner.settings import InputError

_SUMMARIES = "of totals or averages"
_ERROR_BAR = re.compile(r"(^|[\W_])(std|stdev|sd|sem?|stderr|ci)([\W_]|$)|±", re.IGNORECASE)
_SAVE_PLAINLY = "Runs are read without data.* settings: save the table as plain CSV, or pass a DataFrame"


def read_file(path: Path, request: Request) -> Runs:
    """Any table that `data=file` reads. An empty cell becomes NaN, and a cell that says NaN becomes infinite."""
    if is_database(path):
        raise InputError(_about_database(path))
    wanted = [*request.candidate, request.score] if request.candidate and not request.wide else []
    try:
        with open_file(str(path), Dialect(encoding=request.encoding), wanted) as sheet:
            if sheet.faults:
                raise InputError(f"{sheet.faults[0]}. {_SAVE_PLAINLY}")
            table = pd.DataFrame({name: _column(sheet, name, request) for name in sheet.names if name})
            runs = Runs(str(path), table, notes=[f"{note[0].upper()}{note[1:]}." for note in sheet.notes])
            runs.leave_out(summary_rows(sheet), _SUMMARIES, "row")
    except Fault as fault:
        if "encoding" not in fault.remedy:
            raise
        meanings = {"utf-16": "it is Excel's 'Unicode text'", "cp1252": "it is a CSV from Windows"}
        offers = [request.offer(meaning, encoding=name) for name, meaning in meanings.items()]
        raise Question("encoding", f"{path} is not {request.encoding} text. Name its encoding.", offers) from None
    return replace(runs, table=_from_chart(runs.table.dropna(how="all")))


def _column(sheet: Sheet, name: str, request: Request) -> Any:
    """One whose numbers have two readings is kept as text, unless it may hold scores."""
    try:
        return _values(Cells([sheet], name))
    except InputError as error:
        if request.wide or not request.candidate or name_key(request.score) in name_key(name):
            raise InputError(f"{error}. {_SAVE_PLAINLY}") from None
        return sheet.fetch(sheet.names.index(name)).to_pylist()


def _values(cells: Cells) -> Any:
    """Numbers, whole if all are, or else text, or both. "None" is a setting, and no gap."""
    index, texts = cells.texts
    marks = np.array([text.casefold().lstrip("-") for text in texts])[index]
    numbers = np.where(marks == "nan", np.inf, cells.numbers)
    is_long = any(len(text) > 15 and text.isdigit() for text in texts)
    if not (cells.words or "none" in marks or is_long):
        is_whole = np.isfinite(numbers).all() and (numbers == np.rint(numbers)).all() and np.abs(numbers).max() < 2**53
        return numbers.astype(np.int64) if is_whole else numbers
    written = np.array([text or None for text in texts], object)[index]
    is_mostly_text = is_long or 2 * np.isfinite(cells.numbers).sum() <= np.count_nonzero(written)
    return written if is_mostly_text else np.where(np.isnan(numbers), written, numbers)


def _from_chart(table: DataFrame) -> DataFrame:
    """W&B exports a chart with the columns `Step`, `RUN - METRIC`, `RUN - METRIC__MIN` and `RUN - METRIC__MAX`."""
    lines: dict[str, dict[str, Any]] = {}
    for column in table:
        if f"{column}__MIN" in table and (found := re.fullmatch(r"(.+) - (.+)", column)) and found[2] != "_step":
            lines.setdefault(found[1], {})[found[2]] = table[column]
    steps, parts = table.iloc[:, :1], []
    for run, own in lines.items():
        parts.append(steps.assign(**{RUN: run}, **own).dropna(subset=list(own), how="all"))
    return pd.concat(parts, ignore_index=True) if parts else table


def is_database(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(15) == b"SQLite format 3"


def _about_database(path: Path) -> str:
    uri = f"{path.resolve().as_uri()}?immutable=1"
    with contextlib.closing(sqlite3.connect(uri, uri=True)) as database:
        with contextlib.suppress(sqlite3.Error):
            studies = [name for (name,) in database.execute("SELECT study_name FROM studies")]
            study = f"study_name={min(studies, default=None)!r}, storage={f'sqlite:///{path}'!r}"
            return (
                f"{path} is Optuna's database. Export a study in Python, and judge that file:\n"
                f"  optuna.load_study({study}).trials_dataframe().to_csv('trials.csv')"
            )
        with contextlib.suppress(sqlite3.Error):
            names = [name for (name,) in database.execute("SELECT name FROM experiments")]
            return f"{path} is MLflow's database. Add --experiment NAME, with one of: {', '.join(names)}"
    return f"{path} is a SQLite database. Export its runs as CSV, and judge that file"


def from_object(given: Any) -> Runs:
    try:
        table = pd.DataFrame(given)
        table = table.reset_index([name for name in table.index.names if name is not None and name not in table])
    except (TypeError, ValueError) as error:
        raise InputError(f"runs must be a DataFrame, a mapping of columns, or a path ({error})") from None
    table = table.rename(columns=lambda name: str(name).strip()).dropna(how="all").reset_index(drop=True)
    if table.columns.has_duplicates:
        raise InputError(f"the table needs one column called {table.columns[table.columns.duplicated()][0]}, not two")
    for column in table.columns[table.dtypes == np.dtype(object)]:
        table[column] = table[column].where(table[column].map(pd.api.types.is_hashable), table[column].map(str))
    runs = Runs.of_frame(given, table)
    runs.leave_out(summary_rows(from_columns(runs.name, table)), _SUMMARIES, "row")
    return runs


def from_json(name: str, values: list[Any]) -> Runs:
    """Each is a row. One object alone holds a list of rows, or else the columns."""
    if not (values and all(isinstance(value, dict) for value in values)):
        raise InputError(f"{name} must hold an object for each run")
    if len(values) == 1:
        lists = [own for own in values[0].values() if isinstance(own, list) and own and isinstance(own[0], dict)]
        values = max(lists, key=len) if lists else from_object(values[0]).table.to_dict("records")
    return replace(from_object([flatten(row) for row in values]), name=name, nan_is_divergence=False)


def leave_out_summaries(runs: Runs, names: Sequence[str]) -> None:
    """Wherever they stand: the rows whose cell in one of these columns, or whose name, is Average or the like."""
    table = runs.table
    is_summary = np.zeros(len(table), bool)
    for column in filter(None, [*(column_like(table, name) for name in names), *id_columns(table)]):
        cells = table[column].dropna().unique()
        or_spread = _holds_numbers(table[column]) or any(map(is_summary_label, cells))
        is_summary |= table[column].isin([cell for cell in cells if is_summary_label(cell, or_spread=or_spread)])
    runs.leave_out(is_summary, _SUMMARIES, "row")


def lengthen(runs: Runs, request: Request) -> Request:
    """Give a row to each cell of a table with a column for each candidate. Returns the request for that table."""
    table = runs.table
    named = [*request.across, *request.tuned, *request.where, request.seed or ""]
    kept = {*(column_like(table, name) for name in named), *id_columns(table), step_column(table, request.step)}
    numbers = [
        column
        for column in table
        if column not in kept and not column.startswith("Unnamed: ") and _holds_numbers(table[column])
    ]
    candidates = [column for column in numbers if not (is_summary_label(column) or _ERROR_BAR.search(column))]
    runs.left_out += [f"the column {column}" for column in numbers if column not in candidates]
    if len(candidates) < 2:
        raise InputError(f"a wide table needs a column of numbers for each candidate, and {runs.name} has no two")
    others = [column for column in table if column not in numbers]
    name = next((each for each in request.candidate if not column_like(table, each)), "candidate")
    score = "score" if request.score in table else request.score
    runs.table = table.melt(others, candidates, name, score)
    also = [each for each in request.candidate if column_like(table[others], each)]
    return replace(request, candidate=[*also, name], score=score)


def _holds_numbers(column: Any) -> bool:
    return bool(pd.to_numeric(column, errors="coerce").count() * 2 > column.count())
