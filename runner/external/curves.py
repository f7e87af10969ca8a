"""Tables with a row for each point of each run's curves."""

import collections
import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from runner.external.columns import labels, require_column, state_column
from runner.external.request import SEED, Request
from runner.external.runs import NO_CURVE, SOURCE, DataFrame, Runs, column_like, first_column, id_columns
from runner.logs.runs import Curve
from runner.logs.text import EPOCH_NAMES
from runner.logs.values import STEP_NAMES
from runner.settings import InputError
from runner.words import counted

ROW = "row"  # as a step that is no column: the order of each run's rows
_STEP_NAMES = (*STEP_NAMES, "trainer/global_step", "train/global_step", *EPOCH_NAMES)


def step_column(table: DataFrame, said: str | None = None) -> str | None:
    return column_like(table, said) if said else first_column(table.select_dtypes("number"), _STEP_NAMES)


def one_row_each(runs: Runs, request: Request, settings: Sequence[str] = (), score: str | None = None) -> None:
    """Put each run's last values in place of its curves, if the table is one of curves.

    The columns in `settings` are known to be constant within a run.
    """
    if request.step == ROW and not column_like(runs.table, ROW):
        named = list(dict.fromkeys([*settings, *id_columns(runs.table), *runs.table.columns.intersection([SOURCE])]))
        runs.table = runs.table.assign(**{ROW: _groups(runs.table, named).cumcount()})
    rows = runs.table
    step = require_column(runs, request.step, "step") if request.step else step_column(rows)
    step = step or (first_column(rows, _STEP_NAMES) if score else None)
    if step is None or step in settings or rows[step].nunique() < 2:
        return
    if not pd.api.types.is_numeric_dtype(rows[step]):
        word = rows[step][pd.to_numeric(rows[step], errors="coerce").isna()].dropna().astype(str).max()
        raise InputError(f"each {step} must be a number, to put curves in order. Mend {word!r}, or ignore the column")
    spelled = {column: labels(rows, [column]) for column in rows[list(settings)].select_dtypes(exclude="number")}
    rows = _counted_across_epochs(rows.assign(**spelled), step)
    key = _run_columns(rows, step, settings, score)
    if not (request.step or _are_curves(rows, step, key)):
        return
    if (clashes := _clashes(rows, step, key)).any():
        first = rows[clashes].iloc[0]
        raise InputError(
            f"{runs.name} has several values for {', '.join(f'{column}={first[column]}' for column in [*key, step])}. "
            "If those are of different runs, add a column called run that tells them apart. If a run was resumed, "
            "keep only its later rows for each step"
        )
    changes = _groups(rows, key).nunique().gt(1).any()
    runs.is_setting |= dict.fromkeys(changes.index[changes], False)
    runs.fetchers.append(functools.partial(_fetch, rows, step, key))
    runs.table = _last_rows(rows, step, key)
    runs.notes.append(
        f"Took {len(rows):,} rows for the curves of {counted(len(runs.table), 'run')}, in order of {step}."
    )


def _counted_across_epochs(rows: DataFrame, step: str) -> DataFrame:
    """Where the steps begin again in each epoch."""
    epoch = first_column(rows.select_dtypes("number"), EPOCH_NAMES)
    if epoch in (None, step) or rows.groupby(epoch)[step].min().nunique() > 1:
        return rows
    return rows.assign(**{step: rows[step] + rows[epoch].fillna(0) * (rows[step].max() + 1)})


def _run_columns(rows: DataFrame, step: str, settings: Sequence[str], score: str | None) -> list[str]:
    """The columns that tell runs apart: names, seeds and text, and then numbers for as long as curves still clash."""
    ids = [*id_columns(rows), *filter(None, (column_like(rows, name) for name in (SEED, SOURCE)))]
    texts = [
        column
        for column in rows.select_dtypes(exclude=["number", "bool", "datetime", "datetimetz"])
        if rows[column].astype(str).nunique() <= len(rows) / 2  # text that changes at each row is a time
        and column not in (score, state_column(rows))
    ]
    key = list(dict.fromkeys([*settings, *ids, *texts]))
    clocks = [column_like(rows, name) for name in _STEP_NAMES]
    others = [each for each in rows.select_dtypes(["number", "bool"]) if each not in (*key, *clocks, step, score)]
    has_clashes = _clashes(rows, step, key).any()
    for column in sorted(others, key=lambda each: rows[each].nunique()):
        if not has_clashes or rows[column].nunique() > len(rows) / 2:
            break
        values = _groups(rows, key)[column].transform("nunique")
        at_once = _groups(rows, [*key, step])[column].transform("nunique").groupby(_groups(rows, key).ngroup())
        if values.gt(1).any() and (values == at_once.transform("max")).all():  # side by side: a metric's move on
            key.append(column)
            has_clashes = _clashes(rows, step, key).any()
    return key


def _are_curves(rows: DataFrame, step: str, key: list[str]) -> bool:
    """Curves begin at the same steps as others, or go at an even pace. The epochs at which runs ended do neither."""
    steps = [np.unique(own.dropna()) for _, own in _groups(rows, key)[step] if len(own) > 1]
    starts = collections.Counter(tuple(own[:2]) for own in steps if len(own) > 1)
    is_regular = [
        starts[tuple(own[:2])] > 1 or (len(own) > 2 and np.mean(np.diff(own) == np.median(np.diff(own))) > 0.6)
        for own in steps
    ]
    return 2 * sum(is_regular) > len(steps)


def _clashes(rows: DataFrame, step: str, key: list[str]) -> Any:
    """The rows at whose step their run has two different values of one metric."""
    metrics = rows.select_dtypes("number").columns.difference([*key, step])
    metrics = [column for column in metrics if column.casefold() not in EPOCH_NAMES and "time" not in column.casefold()]
    return _groups(rows, [*key, step])[metrics].transform("nunique").gt(1).any(axis=1)


def _last_rows(rows: DataFrame, step: str, key: list[str]) -> DataFrame:
    """Each run's last value in each column. A metric that was due again, and that others went on with, ended empty."""
    rows = rows.assign(_run=_groups(rows, key).ngroup()).sort_values(step, kind="stable")
    run = rows.pop("_run")
    last = rows.groupby(run).last()
    for column in rows.select_dtypes("floating").columns.difference([*key, step]):
        logged = rows[step][rows[column].notna()].groupby(run)
        longest_pause = logged.diff().groupby(run).max().fillna(0)
        silence = last[step][longest_pause.index] - logged.max()
        is_overdue = (silence > 0) & (silence >= longest_pause) & (logged.max() < logged.max().max())
        last.loc[is_overdue.index[is_overdue], column] = np.nan
    return last.rename_axis(None)


def _groups(rows: DataFrame, columns: list[str]) -> Any:
    return rows.groupby(columns or np.zeros(len(rows)), sort=False, dropna=False, observed=True)


def _fetch(rows: DataFrame, step: str, key: list[str], metric: str, table: DataFrame) -> list[Curve]:
    if metric not in rows or not set(key) <= set(table):
        return []
    points = rows[key].assign(_step=rows[step], _value=pd.to_numeric(rows[metric], errors="coerce"))
    numbered = table[key].assign(_number=range(len(table)))
    points = points.merge(numbered, how="inner" if key else "cross", on=key or None).dropna(subset="_value")
    curves = {
        number: Curve(own["_step"].to_numpy(float), own["_value"].to_numpy(float))
        for number, own in points.sort_values("_step", kind="stable").groupby("_number")
    }
    return [curves.get(number, NO_CURVE) for number in range(len(table))]
