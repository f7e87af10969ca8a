"""Rows that sum up the others, such as a closing Total or Average, and so are no data."""

import re
from collections import Counter

import numpy as np
import pyarrow.compute as pc

from runner.data.tables.sheets import Sheet, shown
from runner.settings import Array

_SUMMARY = re.compile(r"(grand |overall )?(totals?|sum|summe|gesamt|averages?|avg|mean|mittelwert|durchschnitt)[.:]?")
_SPREAD = re.compile(r"(median|min(imum)?|max(imum)?|count|sd|std?\.? ?(dev)?|standard deviation)[.:]?")
LABEL_COLUMNS = 3  # a label may follow an index or a name
MOST_ROWS = 8


def is_summary_label(cell: object) -> bool:
    """
    >>> is_summary_label(" Grand Total:"), is_summary_label("mean"), is_summary_label("mean teacher")
    (True, True, False)
    """
    return bool(_SUMMARY.fullmatch(shown(cell).casefold()))


def closing_summaries(sheet: Sheet) -> int:
    """How many last rows are labelled Total, Average or the like, with any Min or SD that stand beside those.

    A label that an earlier row has too is a category, as `mean` is among kinds of pooling.
    """
    counts = [0]
    for position in range(min(LABEL_COLUMNS, len(sheet.names))):
        cells, labels = sheet.fetch(position), []
        for cell in cells[-MOST_ROWS:].to_pylist()[::-1]:
            is_label = is_summary_label(cell) or _SPREAD.fullmatch(shown(cell).casefold())
            if not (isinstance(cell, str) and is_label and pc.sum(pc.equal(cells, cell)).as_py() == 1):
                break
            labels.append(cell)
        if any(map(is_summary_label, labels)) and 2 * len(labels) < sheet.rows:
            counts.append(len(labels))
    return max(counts)


def rows_of_sums(numbers: list[Array]) -> list[int]:
    """The rows, labelled or not, that are the sum of the others in two columns, and the last row if it is in one."""
    votes: Counter[int] = Counter()
    for values in numbers:
        row = int(np.nanargmax(np.abs(values)))
        total = np.nansum(values, dtype=np.float64)
        if abs(2 * float(values[row]) - total) < 1e-4 * abs(total) and (values * np.sign(total) > 0).sum() > 5:
            votes[row] += 2 if row == len(values) - 1 and (values * np.sign(total) < 0).mean() < 0.1 else 1
    return [row for row, count in votes.items() if count > 1]
