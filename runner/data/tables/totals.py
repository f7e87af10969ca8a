"""Rows that sum up the others, such as a Total or an Average, and so are no data."""

import contextlib
import re
from collections import Counter
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from runner.data.tables.cells import Cells
from runner.data.tables.sheets import Sheet
from runner.settings import Array, InputError

_SUMMARY = (
    r"all|overall|((grand|overall|sub|macro|micro|weighted|geo|geometric)\W?)?"
    r"(totals?|sum|summe|gesamt|averages?|avg|mean|median|mittelwert|durchschnitt)\.?"
    r"( ?[(±+].*| (rank|score)| (of|over|across) .*)?"
)
_SPREAD = r"best|worst|min(imum)?|max(imum)?|count|sd|sem?|std?\.? ?(dev)?|standard (deviation|error)|var(iance)?"
LABEL_COLUMNS, LABEL_CELLS = 3, 200_000  # labels are looked for in the first columns, and in all of a small table


def is_summary_label(cell: object, *, or_spread: bool = False) -> bool:
    """
    >>> [is_summary_label(cell) for cell in (" Grand Total:", "mean ± sd", "Avg. (12)", "mean teacher", "max")]
    [True, True, True, False, False]
    """
    return bool(re.match(_whole_cell(f"{_SUMMARY}|{_SPREAD}" if or_spread else _SUMMARY), str(cell)))


def summary_rows(sheet: Sheet) -> Array:
    """Which rows are labelled Total, Average or the like and are no category, as `mean` is among kinds of pooling.

    They close the table under a label that no other row has, or hold the sums or means of other rows. A Min or an SD
    that follows such a row goes with it.
    """
    found = np.zeros(sheet.rows, bool)
    for position in range(len(sheet.names))[: max(LABEL_COLUMNS, LABEL_CELLS // sheet.rows)]:
        cells = _text(sheet.fetch(position))
        if cells is None or not (is_summary := _matches(cells, _SUMMARY)).any():
            continue
        is_label = is_summary | _matches(cells, _SPREAD)
        labels = pd.Series(cells.filter(is_label).to_pylist(), np.flatnonzero(is_label))
        closing = labels[~labels.duplicated(keep=False)].index.to_numpy()
        closing = closing[closing == np.arange(sheet.rows - len(closing), sheet.rows)]
        if is_summary[closing].any() and 2 * len(closing) < sheet.rows:
            found[closing] = True
        summing = np.zeros(sheet.rows, bool)
        for label in set(labels[(is_summary & ~found)[is_label]]):
            rows = labels.index[labels == label].to_numpy()
            summing[rows] = _sum_up(sheet, position, rows, is_label | found)
        if summing.any():
            stretches = np.cumsum(~is_label)  # the same for labelled rows that follow each other
            found |= is_label & np.isin(stretches, stretches[summing])
    return found


def _whole_cell(words: str) -> str:
    return rf"(?i)^\s*({words})[.:]?\s*$"


def _text(cells: Any) -> Any:
    """None unless the column is text."""
    if pa.types.is_dictionary(cells.type):
        cells = cells.cast(cells.type.value_type)
    return cells.fill_null("") if cells.type in (pa.string(), pa.large_string()) else None


def _matches(cells: Any, words: str) -> Array:
    return np.asarray(pc.match_substring_regex(cells, _whole_cell(words)))


def _sum_up(sheet: Sheet, labels_at: int, rows: Array, is_labelled: Array) -> bool:
    """Whether each of `rows` holds sums or means: of the rows with its other labels, or of the stretch above it."""
    if 2 * len(rows) >= sheet.rows:
        return False
    numbers, keys = [], [np.zeros(sheet.rows)]
    for name in [name for name in sheet.names if name and name != sheet.names[labels_at]]:
        with contextlib.suppress(InputError):
            cells = Cells([sheet], name)
            index = cells.texts[0]
            is_shared = np.bincount(index[~is_labelled], minlength=index.max() + 1)[index[rows]] > 1
            if is_shared.all() and (cells.words or 2 * len(cells.texts[1]) <= sheet.rows):
                keys.append(index)
            elif not np.isnan(cells.numbers[rows]).any():
                numbers.append(cells.numbers)
    stretches = np.cumsum(np.diff(is_labelled, prepend=False) & ~is_labelled)
    for groups in (keys, [stretches]) if numbers else ():
        others = pd.DataFrame(np.column_stack(numbers)).mask(pd.Series(is_labelled), axis=0).groupby(groups)
        sums, means, spreads = (others.transform(what).to_numpy()[rows] for what in ("sum", "mean", "std"))
        values = np.column_stack(numbers)[rows]
        rounding = np.array([_rounding(column) for column in values.T]) + 1e-6 * np.abs(values)
        is_sum = (np.abs(values - sums) <= rounding) & (np.abs(sums) > 20 * rounding) & ~np.isnan(spreads)
        is_mean = np.abs(values - means) <= rounding
        can_tell = (spreads > 2 * rounding).any(axis=0)
        agrees = is_sum.all(axis=0) | (is_mean.all(axis=0) & can_tell)
        if agrees.any() and 2 * agrees.sum() >= can_tell.sum():
            return True
    return False


def _rounding(values: Array) -> float:
    """Half a unit in the last decimal place that they show."""
    return next((0.5 / 10**places for places in range(15) if (values.round(places) == values).all()), 0.0)


def rows_of_sums(numbers: list[Array]) -> list[int]:
    """The rows, labelled or not, that are the sum of the others in two columns, and the last row if it is in one."""
    votes: Counter[int] = Counter()
    for values in numbers:
        row = int(np.nanargmax(np.abs(values)))
        total = np.nansum(values, dtype=np.float64)
        if abs(2 * float(values[row]) - total) < 1e-4 * abs(total) and (values * np.sign(total) > 0).sum() > 5:
            votes[row] += 2 if row == len(values) - 1 and (values * np.sign(total) < 0).mean() < 0.1 else 1
    return [row for row, count in votes.items() if count > 1]
