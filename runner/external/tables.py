"""Runs from a table: a row for each run or, with a `step` column, for each point of its curves."""

import functools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from runner.external.runs import STEP, Curve, DataFrame, Origin, column_like, folded, left_out_notes, origin_of
from runner.settings import InputError

ID_COLUMNS = ("run", "runid", "runname", "name", "seed")
UNFINISHED = ("running", "crashed", "failed", "killed", "pending", "preempted", "scheduled")  # in W&B or MLflow
_SAVE_PLAINLY = "Runs are read without data.* settings: save the table as plain CSV, or pass a DataFrame"


def read_file(path: Path, wanted: Sequence[str]) -> DataFrame:
    """Any table that `data=file` reads."""
    from runner.data.options import Dialect  # these take half a second, which a DataFrame need not wait for
    from runner.data.tables.cells import Cells
    from runner.data.tables.formats import open_file
    from runner.data.tables.totals import summary_rows

    with open_file(str(path), Dialect(), wanted) as sheet:
        if sheet.faults:
            raise InputError(f"{sheet.faults[0]}. {_SAVE_PLAINLY}")
        try:
            columns = {name: _values(Cells([sheet], name)) for name in sheet.names if name}
        except InputError as error:
            raise InputError(f"{error}. {_SAVE_PLAINLY}") from None
        rows, notes = pd.DataFrame(columns), list(sheet.notes)
        if (is_summary := summary_rows(sheet)).any():
            rows = rows[~is_summary]
            notes.append(f"left out {is_summary.sum()} row(s) of totals or averages in {path}")
    return Origin(str(path), notes).attach(rows.dropna(how="all"))


def _values(cells: Any) -> Any:
    """Numbers, whole if all are, or else text. "None" is a setting, and no gap."""
    _, texts = cells.texts
    if cells.words or "none" in map(str.casefold, texts) or any(len(text) > 15 and text.isdigit() for text in texts):
        codes, labels = cells.text_labels(as_written=False)  # so that ADAM is adam
        return np.array([*labels, None], object)[np.nan_to_num(codes, nan=-1).astype(int)]
    numbers = cells.numbers
    is_whole = np.isfinite(numbers).all() and (numbers == np.rint(numbers)).all() and np.abs(numbers).max() < 2**53
    return numbers.astype(np.int64) if is_whole else numbers


def from_object(table: Any) -> DataFrame:
    try:
        rows = pd.DataFrame(table).rename(columns=lambda name: str(name).strip()).dropna(how="all")
    except (TypeError, ValueError) as error:
        raise InputError(f"runs must be a DataFrame, a mapping of columns, or a path ({error})") from None
    if rows.columns.has_duplicates:
        raise InputError(f"the table needs one column called {rows.columns[rows.columns.duplicated()][0]}, not two")
    return origin_of(table if isinstance(table, pd.DataFrame) else rows).attach(rows.reset_index(drop=True))


def one_row_each(rows: DataFrame, settings: Sequence[str] = ()) -> DataFrame:
    """A row for each finished run. The columns in `settings` are known to be constant within a run."""
    before = origin_of(rows)
    if before.params is not None or before.fetch_curves:
        return rows
    origin, runs = Origin(before["name"], before.notes), rows
    step = column_like(rows, STEP)
    if step and pd.api.types.is_numeric_dtype(rows[step]) and rows[step].nunique() > 1:
        key = _run_columns(rows, step, settings)
        runs = _last_rows(rows, step, key)
        if len(runs) < len(rows):
            origin.fetch_curves = functools.partial(_fetch, rows, step, key)
    if state := column_like(runs, "state") or column_like(runs, "status"):
        is_unfinished = runs[state].astype(str).str.casefold().isin(UNFINISHED)
        origin.notes += left_out_notes({"that did not finish": int(is_unfinished.sum())})
        runs = runs[~is_unfinished]
    return origin.attach(runs.reset_index(drop=True))


def _run_columns(rows: DataFrame, step: str, settings: Sequence[str]) -> list[str]:
    """The columns that tell runs apart: names, seeds and text, and then numbers for as long as curves still clash."""
    ids = [column for column in rows if folded(column) in ID_COLUMNS]
    numbers = [column for column in rows.select_dtypes("number") if column != step]
    texts = list(rows.select_dtypes(exclude=["number", "datetime", "datetimetz"]))
    if ids:  # then text that changes from row to row, such as a time, is no name
        texts = [column for column in texts if rows[column].nunique() <= len(rows) / 2]
    key = list(dict.fromkeys([*settings, *ids, *texts]))
    for column in sorted((each for each in numbers if each not in key), key=lambda each: rows[each].nunique()):
        if not _clashes(rows, step, key, numbers).any():
            return key
        values = _groups(rows, key)[column].transform("nunique")
        at_once = _groups(rows, [*key, step])[column].transform("nunique").groupby(_groups(rows, key).ngroup())
        if (values == at_once.transform("max")).all():  # a setting's values run side by side, and a metric's move on
            key.append(column)
    if (clashes := _clashes(rows, step, key, numbers)).any():
        first = rows[clashes].iloc[0]
        which = ", ".join(f"{column}={first[column]}" for column in [*key, step])
        raise InputError(
            f"{origin_of(rows)['name']} has several values for {which}. If those are of different runs, add a column "
            "called run that tells them apart. If a run was resumed, keep only its later rows for each step"
        )
    return key


def _clashes(rows: DataFrame, step: str, key: list[str], numbers: list[str]) -> Any:
    """The rows at whose step their run has two different values of one metric."""
    metrics = [column for column in numbers if column not in key]
    return _groups(rows, [*key, step])[metrics].transform("nunique").gt(1).any(axis=1)


def _last_rows(rows: DataFrame, step: str, key: list[str]) -> DataFrame:
    """Each run's last value in each column. A metric that was due again, going by its own rhythm, ended as NaN."""
    run = _groups(rows, key).ngroup()
    rows = rows.sort_values(step, kind="stable")
    last = rows.groupby(run).last()
    for column in rows.select_dtypes("floating").columns.difference([*key, step]):
        logged = rows[step][rows[column].notna()].groupby(run)
        longest_pause = logged.diff().groupby(run).max().fillna(0)
        silence = last[step][longest_pause.index] - logged.max()
        is_overdue = (silence > 0) & (silence >= longest_pause)
        last.loc[is_overdue.index[is_overdue], column] = np.nan
    return last


def _groups(rows: DataFrame, columns: list[str]) -> Any:
    return rows.groupby(columns or np.zeros(len(rows)), sort=False, dropna=False, observed=True)


def _fetch(rows: DataFrame, step: str, key: list[str], metric: str, runs: DataFrame) -> list[Curve]:
    if metric not in rows or not set(key) <= set(runs):
        return []
    numbered = runs[key].assign(_number=range(len(runs)))
    points = rows.merge(numbered, on=key).dropna(subset=metric).sort_values(step, kind="stable")
    by_run = (points[points["_number"] == number] for number in range(len(runs)))
    return [Curve(own[step].to_numpy(float), own[metric].to_numpy(float)) for own in by_run]
