"""Excel and OpenDocument workbooks, with each cell as a spreadsheet shows it."""

import datetime
import itertools
import posixpath
import re
import zipfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import pandas as pd
from python_calamine import CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from runner.data.messages import listed
from runner.data.options import Dialect
from runner.data.tables.layout import find_body, find_header, has_name
from runner.data.tables.sheets import HEAD_ROWS, Sheet, from_columns, shown
from runner.settings import InputError

Rows = dict[int, list[Any]]  # those that are not blank, by their number from 0
Place = tuple[bytes, bytes]  # of a cell: its column's letters and its row's digits
MOST_CELLS = 1 << 28  # calamine holds the whole rectangle that a sheet spans, at 32 bytes a cell

# calamine gives an empty cell for a formula with no value, so those are looked up in the sheet's XML.
UNCALCULATED = re.compile(rb'<c r="([A-Z]+)(\d+)"(?![^>]*t="str")[^>]*><f(?:[^>]*/>|[^<]*</f>)(?:<v ?/>|<v></v>)?</c>')


def read_workbook(origin: str, path: Path, dialect: Dialect, wanted: Sequence[str]) -> Sheet:
    """The sheet that the dialect names, or else the longest that has a `wanted` name."""
    with CalamineWorkbook.from_path(path) as book:
        known = {each.name: each.visible for each in book.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet}
        offered = [title for title in known if known[title] == SheetVisibleEnum.Visible]
        titles = offered if dialect.sheet is None else [str(dialect.sheet)]
        if known.keys().isdisjoint(titles):
            raise InputError(f"data.sheet must name a sheet of {origin}: {listed(list(known))}")
        xml = {title: _xml(path, title) for title in titles}
        for title in titles:
            _refuse_far_cell(f"sheet {title!r} of {origin}", xml[title])
        knows_merges = path.suffix.lower() != ".ods"
        sheets = {title: book.get_sheet_by_name(title, load_merged_cells=knows_merges) for title in titles}
    rows = {title: _rows(sheet) for title, sheet in sheets.items()}
    chosen = max(rows, key=lambda title: (_has_name(rows[title], wanted), len(rows[title])))
    _fill_merged(rows[chosen], sheets[chosen].merged_cell_ranges if knows_merges else [])
    uncalculated = UNCALCULATED.findall(xml[chosen]) if b"<f" in xml[chosen] else []
    sheet = _table(origin, rows[chosen], uncalculated, dialect, wanted)
    if others := [title for title in offered if title != chosen and rows.get(title, True)]:
        sheet.notes.append(f"read the sheet {chosen!r} of {origin}; data.sheet can name {listed(others)}")
    return sheet


def _has_name(rows: Rows, wanted: Sequence[str]) -> bool:
    """In a row of several cells: a sheet of notes may list the names one below the other."""
    head = itertools.islice(rows.values(), HEAD_ROWS)
    return any(len(row) > 1 and has_name(map(shown, map(_value, row)), wanted) for row in head)


def _table(origin: str, rows: Rows, uncalculated: list[Place], dialect: Dialect, wanted: Sequence[str]) -> Sheet:
    first = dialect.skip_rows or 0
    kept = {number: list(map(_value, row)) for number, row in rows.items() if number >= first}
    cells = pd.DataFrame(kept.values(), list(kept), dtype=object).dropna(how="all", axis=1)
    header = find_header(origin, cells.iloc[:HEAD_ROWS].to_numpy().tolist(), dialect, wanted)
    names, below = header.names + [""] * (cells.shape[1] - len(header.names)), cells.iloc[header.rows :]
    sheet = replace(from_columns(origin, below), names=names, dialect=dialect, faults=header.faults)
    body = below.iloc[find_body(sheet, header, np.ones(sheet.rows, bool), blanks=max(rows) + 1 - first - len(cells))]
    remarks = {*range(first), *rows} - set(body.index)
    for letters, number in uncalculated:
        if int(number) - 1 not in remarks and (column := _column_number(letters)) in cells.columns:
            sheet.unreadable.setdefault(
                cells.columns.get_loc(column),
                f"cell {(letters + number).decode()} of {origin} holds a formula that was never calculated. Open the "
                "workbook in a spreadsheet program, and save it",
            )
    data = from_columns(origin, body)  # anew, so that a unit or a note does not make its column text
    return replace(sheet, rows=data.rows, fetch=data.fetch)


def _rows(sheet: Any) -> Rows:
    if not sheet.end:
        return {}
    margin = [""] * sheet.start[1]
    rows = enumerate(sheet.iter_rows(preserve_errors=True))
    return {number: margin + row for number, row in rows if row.count("") < len(row)}


def _value(cell: Any) -> Any:
    if type(cell) is float:
        return int(cell) if cell.is_integer() else cell
    if type(cell) is datetime.date:
        return datetime.datetime.combine(cell, datetime.time())
    if type(cell) is CellError:
        return cell.value
    return None if cell == "" else cell


def _fill_merged(rows: Rows, merged: list[Any]) -> None:
    """Repeat a merged cell down its rows."""
    for (top, left), (bottom, _) in merged:
        for number in range(top + 1, bottom + 1):
            if top in rows and number in rows and left < len(rows[top]):
                rows[number][left] = rows[top][left]


def _xml(path: Path, title: str) -> bytes:
    """The sheet's part of an .xlsx or .xlsm file. Other formats have none."""
    if path.suffix.lower() not in (".xlsx", ".xlsm") or not zipfile.is_zipfile(path):
        return b""
    with zipfile.ZipFile(path) as archive:
        book, links = (
            ElementTree.XML(archive.read(f"xl/{part}")) for part in ("workbook.xml", "_rels/workbook.xml.rels")
        )
        entries = {each.get("name"): each for each in book.iterfind(".//{*}sheet")}
        targets = {each.get("Id"): each.attrib["Target"] for each in links}
        link = next(value for key, value in entries[title].items() if key.endswith("}id"))
        return archive.read(posixpath.join("xl", targets[link]).lstrip("/"))


def _refuse_far_cell(where: str, xml: bytes) -> None:
    """calamine would end the process, for want of memory."""
    last = xml.rfind(b'<c r="', 0, max(xml.rfind(b"</v>"), xml.rfind(b"</is>"), 0))
    found = re.match(rb'<c r="([A-Z]+)(\d+)', xml[last : last + 20])
    if found and (_column_number(found[1]) + 1) * int(found[2]) > MOST_CELLS:
        raise InputError(f"{where} has a cell at {(found[1] + found[2]).decode()}, too far out to read: delete it")


def _column_number(letters: bytes) -> int:
    """
    >>> _column_number(b"A"), _column_number(b"AB")
    (0, 27)
    """
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters))) - 1
