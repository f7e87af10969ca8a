"""What each line of a text file, or each row of a workbook, is: a title, the names, units, data, a note or a blank.

Whatever is not data is counted in the summary. A line that is none of these is refused.
"""

import functools
import itertools
import re
import statistics
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from runner.data.messages import Fault, Faults, joined, listed
from runner.data.options import Dialect
from runner.data.tables.sheets import HEAD_ROWS, MISSING, Sheet, name_key, shown
from runner.settings import Array, InputError

TYPICAL_ROWS = 50  # show what each column holds
is_number = re.compile(r"[-+−.,]*\d[-+.,:/\deE]*").fullmatch


class Header(NamedTuple):
    names: list[str]
    titles: int  # rows above the names
    rows: int  # the titles, and the row of names if there is one
    faults: list[Fault]


def find_header(origin: str, rows: Iterable[Sequence[object]], dialect: Dialect, wanted: Sequence[str]) -> Header:
    """From the first rows that are not blank. A title fills at most half as many cells as the data.

    Of the other rows, the header is the first that names a `wanted` column, or else the first.
    """
    head = [list(map(shown, row)) for row in rows]
    filled = [[index for index, cell in enumerate(row) if cell] for row in head]
    if not any(filled):
        raise InputError(f"{origin} is empty" + (" below data.skip_rows" if dialect.skip_rows else ""))
    numbered = [f"column{index + 1}" for index in range(max(itertools.chain(*filled)) + 1)]
    if dialect.header is False:
        return Header(numbered, 0, 0, [])
    least = statistics.median_high(map(len, filled)) / 2 if dialect.skip_rows is None else 0
    titles, *others = (index for index, cells in enumerate(filled) if len(cells) > least)
    if dialect.skip_rows is None and not has_name(head[titles], wanted):
        naming = (row for row in others if has_name(head[row], wanted) and not _is_data(head[row], head[row + 1 :]))
        titles = next(naming, titles)
    names = head[titles][: filled[titles][-1] + 1]
    if dialect.header or not _is_data(names, head[titles + 1 :]):
        return Header(names, titles, titles + 1, [])
    problem = (
        f"{origin} starts with values ({listed(names)}), not column names: set data.header=false, which names the "
        f"columns column1 to {numbered[-1]}, or data.header=true if these are the names"
    )
    fault = Fault(problem, header=False)
    for name, cell in zip(numbered, names, strict=False):
        if has_name([cell], wanted):  # the user took this value for its column's name
            fault.remedy["target"] = name
    return Header(numbered, titles, titles, [fault])


def has_name(cells: Iterable[str], wanted: Sequence[str]) -> bool:
    return bool(wanted) and not set(map(name_key, wanted)).isdisjoint(map(name_key, cells))


def _is_data(first: list[str], rest: list[list[str]]) -> bool:
    """Whether the first row is like the rest. Whole numbers in order, such as years, pass for names."""
    numbers, recurs = [], False
    for cell, *below in zip(first, *rest, strict=False):
        if is_number(cell):
            numbers.append(cell)
        elif cell.casefold() not in MISSING:
            if 2 * sum(bool(is_number(each)) for each in below) > len(below):
                return False
            recurs |= cell in below
    if all(map(str.isdecimal, numbers)) and len(set(numbers)) == len(numbers):
        return recurs or (len(numbers) < len(first) and numbers not in _either_way(numbers))
    return True


def _either_way(numbers: list[str]) -> tuple[list[str], list[str]]:
    return sorted(numbers, key=int), sorted(numbers, key=int, reverse=True)


def find_body(sheet: Sheet, header: Header, is_whole: Array, blanks: int) -> Array:
    """The numbers of those rows below the header that are data. The sheet gains a note that counts all the others.

    `is_whole` says of each row whether it has as many cells as the header.
    """
    dialect, remarks = sheet.dialect, _Remarks(sheet, is_whole)
    start, stop = 0, max(sheet.rows - (dialect.skip_footer or 0), 0)
    if 4 * is_whole[:stop].sum() < stop:
        advice = (
            "Most rows do not. Mend them, or if those are not the names, count the lines above them in data.skip_rows"
        )
        Faults([*sheet.faults, Fault(f"{_ragged(sheet, is_whole, start)}. {advice}")]).refuse(dialect)
    start = remarks.count(range(stop))
    if dialect.skip_footer is None:
        stop -= remarks.count(range(stop - 1, start, -1))
    body = start + np.flatnonzero(is_whole[start:stop])
    ragged = stop - start - len(body)
    is_header = _repeats_header(sheet)[body]
    if ragged and not dialect.skip_ragged:
        advice = f"data.skip_ragged leaves out the {ragged:,} such row(s). Or mend them: is the file cut off?"
        Faults([*sheet.faults, Fault(f"{_ragged(sheet, is_whole, start)}. {advice}", skip_ragged=True)]).refuse(dialect)

    counts = {
        "title row(s)": header.titles + (dialect.skip_rows or 0),
        f"row(s) of units or notes ({remarks.quoted(range(start)[:1])})": start,
        "row(s) with another number of cells": ragged,
        "row(s) that repeat the header": int(is_header.sum()),
        f"row(s) of closing notes ({remarks.quoted(range(stop, sheet.rows)[-1:])})": sheet.rows - stop,
        "blank row(s)": blanks,
    }
    if skipped := [f"{count:,} {what}" for what, count in counts.items() if count]:
        sheet.notes.append(f"skipped {joined(skipped)} in {sheet.origin}")
    return body[~is_header]


def _repeats_header(sheet: Sheet) -> Array:
    """Which rows do, as where files were joined. The last names tell, since the first may follow a byte-order mark."""
    named = [(position, name) for position, name in enumerate(sheet.names) if name and not is_number(name)][-2:]
    texts = [(pc.utf8_trim_whitespace(sheet.fetch(position).cast("string")), name) for position, name in named]
    matches = [np.asarray(pc.equal(cells, name).fill_null(False)) for cells, name in texts]
    return np.logical_and(*matches) if len(matches) == 2 else np.zeros(sheet.rows, bool)


def _ragged(sheet: Sheet, is_whole: Array, start: int) -> str:
    row = int(is_whole[start:].argmin())
    return (
        f"row {row + 1:,} of {sheet.origin}, which starts with {str(sheet.fetch(0)[start + row])[:40]!r}, does not "
        f"have the header's {len(sheet.names)} cells ({listed(sheet.names)})"
    )


class _Remarks:
    """Tells units and notes from data, at either end of a table.

    A row is data if any one of its cells has a shape that typical rows have in that column. Otherwise it is a remark,
    provided that it shows it: it has the wrong number of cells, only one that is filled, or words among numbers.
    """

    def __init__(self, sheet: Sheet, is_whole: Array) -> None:
        self.sheet, self.is_whole, self.positions = sheet, is_whole, range(len(sheet.names))
        whole = np.flatnonzero(is_whole)
        inner = whole[(len(whole) + 2) // 4 : len(whole) // 2 + 1]  # well clear of both ends
        self.typical = inner[:: len(inner) // TYPICAL_ROWS + 1].tolist()
        self.column = functools.cache(self._column)  # a row of data seldom needs more than the first

    def count(self, rows: range) -> int:
        """How many of `rows` are remarks, up to the first that is not."""
        return len(list(itertools.takewhile(self._is_remark, rows[:HEAD_ROWS])))

    def quoted(self, rows: range) -> str:
        cells = (self.column(position)[row] for row in rows for position in self.positions[:6])
        return repr(", ".join(filter(None, cells))[:40])

    def _is_remark(self, row: int) -> bool:
        has_words = False
        for position in self.positions:
            cells = self.column(position)
            if shape := _shape(cells[row]):
                shapes = [found for each in self.typical if (found := _shape(cells[each]))]
                if shape in shapes:
                    return False
                has_words |= 2 * sum(bool(re.match(r"\W*0", each)) for each in shapes) > len(shapes)
        filled = sum(bool(self.column(position)[row]) for position in self.positions)
        return has_words or not self.is_whole[row] or filled == 1 < len(self.positions)

    def _column(self, position: int) -> dict[int, str]:
        """The cells that may be asked for, by their row."""
        every = range(self.sheet.rows)
        rows = [*every[:HEAD_ROWS], *self.typical, *every[-HEAD_ROWS:]]
        return dict(zip(rows, map(shown, self.sheet.fetch(position).take(rows).to_pylist()), strict=True))


def _shape(cell: str) -> str:
    """The cell with 0 for each number. A missing value has no shape.

    >>> [_shape(cell) for cell in ("-1,234.5", "$12", "1000 t", "Old Mill", "NA")]
    ['0', '$0', '0t', 'oldmill', '']
    """
    if (cell := cell.casefold()) in MISSING:
        return ""
    return re.sub(r"\d+(e[-+]?\d+)?", "0", re.sub(r"[\s.,'\u2019]", "", cell)).lstrip("+−-") or cell
