"""CSV, TSV and aligned columns. Python's `csv` defines the rows, and Arrow reads the stretches that are plain."""

import contextlib
import csv
import io
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyarrow import csv as arrow_csv

from runner.data.options import Dialect
from runner.data.tables.delimiters import Cutter, Marks, find_cutter, fit
from runner.data.tables.layout import find_body, find_header
from runner.data.tables.sheets import HEAD_ROWS, Sheet, require_memory
from runner.data.unpacking import unpacked
from runner.settings import Array, InputError

SAMPLE_CHARACTERS, BLOCK_CHARACTERS, LONGEST_CELL = 1 << 18, 1 << 22, 1 << 24


def read_delimited(
    origin: str, path: Path, dialect: Dialect, scratch: Path, wanted: Sequence[str], excluded: int
) -> Sheet:
    """The cells go to a Parquet file in `scratch`, from which they are fetched a column at a time."""
    with path.open("rb") as raw, _long_cells():
        text = io.TextIOWrapper(unpacked(path, raw), dialect.encoding)
        for _ in itertools.islice(text, dialect.skip_rows or 0):
            pass
        sample = text.read(SAMPLE_CHARACTERS).removeprefix("\ufeff") + text.readline()
        if "\0" in sample[:4]:  # which decodes, but is no text
            raise UnicodeError
        lines = [line for line in sample.split("\n")[:HEAD_ROWS] if line.strip()]
        cut = find_cutter(sample, lines, dialect, wanted)
        about_rows = sample.count("\n") * path.stat().st_size // max(raw.tell(), 1)
        require_memory(origin, about_rows, fit(cut, lines).width - excluded)

        parser = _Parser(origin, text, cut, lines=dialect.skip_rows or 0)
        head = parser.rows(sample, at_least=HEAD_ROWS)
        header = find_header(origin, head[:HEAD_ROWS], dialect, wanted)
        width = len(header.names)
        first = _table(head[header.rows :], width)
        plainly: dict[str, Any] = {"compression": "none", "use_dictionary": False, "write_statistics": False}
        with pq.ParquetWriter(scratch / "cells", first.schema, **plainly) as writer:
            for table in itertools.chain([first], parser.tables(width)):
                writer.write_table(table)

    cells = pq.ParquetFile(scratch / "cells").reader
    is_whole = np.asarray(cells.read_column(width), bool)
    sheet = Sheet(origin, header.names, len(is_whole), cells.read_column, dialect, faults=header.faults)
    if parser.continued:
        sheet.notes.append(f"{parser.continued:,} line(s) of {origin} continue a quoted cell, and so are no rows")
    body = find_body(sheet, header, is_whole, parser.blanks)
    return replace(sheet, rows=len(body), fetch=lambda position: _taken(sheet.fetch(position), body))


class _Parser:
    """Cuts a text into rows, a block of whole lines at a time, and counts the lines that are no rows."""

    def __init__(self, origin: str, text: io.TextIOWrapper, cut: Cutter, lines: int) -> None:
        self.origin, self.text, self.cut = origin, text, cut
        self.lines, self.blanks, self.continued = lines, 0, 0

    def tables(self, width: int) -> Iterator[Any]:
        while block := self.text.read(max(BLOCK_CHARACTERS, 2048 * width)) + self.text.readline():
            table = self._plain_table(block, width)
            yield _table(self.rows(block), width) if table is None else table

    def rows(self, block: str, at_least: int = 0) -> list[list[str]]:
        """Those that are not blank. It reads on past the block to end a quoted cell, or to have `at_least` so many."""
        lines = block.removesuffix("\n").split("\n")
        rows, row_ends, block_ends = [], self.lines, self.lines + len(lines)

        def counted() -> Iterator[str]:
            for line in itertools.chain(lines, self.text):
                self.lines += 1
                yield line

        try:
            for row in self.cut(counted()):
                self.continued += self.lines - row_ends - 1
                row_ends = self.lines
                if any(map(str.strip, row)):
                    rows.append(row)
                else:
                    self.blanks += 1
                if row_ends >= block_ends and len(rows) >= at_least:
                    break
        except csv.Error:
            raise InputError(
                f"line {row_ends + 1:,} of {self.origin} opens a quote that is never closed at the end of a cell. Is "
                'the file cut off? If not, mend the line: CSV writes the text "5 in as """5 in"'
            ) from None
        return rows

    def _plain_table(self, block: str, width: int) -> Any:
        """The same as `_table` of its `rows`, but several times as fast. None unless all are whole and standard."""
        if not isinstance(self.cut, Marks) or self.cut.escape:
            return None
        delimiter, quote = self.cut.delimiter, self.cut.quote
        content = block.removesuffix("\n").encode() + b"\n"
        cell = f"{quote}(?:[^{quote}]|{quote}{quote})*{quote}|[^{quote}{delimiter}\n]*"
        if quote in block and not pc.match_substring_regex(content, f"^(?:(?:{cell})[{delimiter}\n])*$").as_py():
            return None
        names = list(map(str, range(width)))
        try:
            table = arrow_csv.read_csv(
                pa.BufferReader(content),
                arrow_csv.ReadOptions(column_names=names, use_threads=False, block_size=len(content) + 1),
                arrow_csv.ParseOptions(
                    delimiter=delimiter, quote_char=quote, newlines_in_values=True, ignore_empty_lines=False
                ),
                arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
            )
        except pa.ArrowInvalid:
            return None
        if _has_blank_row(table):
            return None
        self.lines += (lines := content.count(b"\n"))
        self.continued += lines - len(table)
        return table.append_column("is_whole", pa.repeat(True, len(table)))


def _has_blank_row(table: Any) -> bool:
    is_blank = np.ones(len(table), bool)
    for column in table.itercolumns():
        is_blank &= np.asarray(pc.equal(pc.utf8_trim_whitespace(column), ""))
        if not is_blank.any():
            return False
    return True


def _table(rows: list[list[str]], width: int) -> Any:
    """The first `width` cells of each row, and then whether those are all that it has."""
    is_whole = [len(row) >= width and not any(map(str.strip, row[width:])) for row in rows]
    cut = [row if len(row) == width else (row + [""] * width)[:width] for row in rows]
    cells = pa.array(cut, pa.list_(pa.string(), width))
    columns = {str(position): pc.list_element(cells, position) for position in range(width)}
    return pa.table(columns | {"is_whole": pa.array(is_whole, pa.bool_())})


def _taken(cells: Any, rows: Array) -> Any:
    """Rows that follow each other need no copy."""
    return cells[rows[0] : rows[-1] + 1] if rows[-1] - rows[0] < len(rows) else cells.take(rows)


@contextlib.contextmanager
def _long_cells() -> Iterator[None]:
    limit = csv.field_size_limit(LONGEST_CELL)  # the whole process's, so it is put back
    try:
        yield
    finally:
        csv.field_size_limit(limit)
