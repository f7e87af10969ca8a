"""CSV, TSV and aligned columns. DuckDB parses, and its rows are held against the file's lines."""

import io
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import duckdb
import numpy as np
import pyarrow.parquet as pq

from runner.data.messages import Fault
from runner.data.options import Dialect
from runner.data.tables.delimiters import Cutter, Marks, find_marks, fit
from runner.data.tables.earlier_marks import sniff_marks
from runner.data.tables.layout import Header, find_body, find_header, is_number
from runner.data.tables.sheets import HEAD_ROWS, Sheet, require_memory
from runner.data.unpacking import unpacked
from runner.settings import Array, InputError

END = "\2"  # the last line of the working copy. DuckDB drops it, and says nothing, if a quote is still open
SAMPLE_CHARACTERS, TAIL_CHARACTERS = 1 << 18, 1 << 14
DUCKDB = """
    SET autoinstall_known_extensions = false; SET autoload_known_extensions = false; SET enable_progress_bar = false;
    -- Left at its default, each of these holds the whole file in memory.
    SET threads = 1; SET read_ahead_depth = 0; SET enable_external_file_cache = false;
"""
# An empty cell is '', so that NULL marks the padding of a short row. Columns go by position: no name reaches SQL.
CELLS = """read_csv($path, columns = $columns, delim = $delim, quote = $quote, escape = $escape, nullstr = chr(1),
                    auto_detect = false, header = false, null_padding = true, parallel = false,
                    buffer_size = 4194304)"""


@dataclass
class _Copy:
    """The text as UTF-8. What could not be decoded is written as ?, so that the file's other faults can be found."""

    path: Path
    lines: int = 0
    is_decoded: bool = True
    tail: str = ""

    def write(self, pieces: Iterable[str]) -> None:
        self.lines, self.tail = 0, ""
        with self.path.open("w", encoding="utf-8", errors="replace", newline="") as file:
            for piece in pieces:
                self.is_decoded &= piece.isascii() or not re.search("[\udc80-\udcff]", piece)
                self.lines += piece.count("\n")
                self.tail = (self.tail + piece[-TAIL_CHARACTERS:])[-TAIL_CHARACTERS:]
                file.write(piece)

    def end(self) -> None:
        self.lines += not self.tail.endswith("\n")
        with self.path.open("ab") as file:
            file.write(f"\n{END}\n".encode())

    def read(self) -> Iterator[str]:
        with self.path.open(encoding="utf-8") as file:
            yield from itertools.islice(file, self.lines)

    def filled_lines(self, marks: Marks) -> Iterator[str]:
        blank = f" \n{marks.delim}{marks.quote}"
        return (line for line in self.read() if line.strip(blank))


class _Parsed(NamedTuple):
    header: Header
    reader: Any  # of a Parquet file with the rows below the header
    is_whole: Array  # whether each of them has as many cells as the header
    is_closed: bool  # whether the last quote was
    continued: int  # lines that continue a quoted cell
    notes: list[str]


def read_delimited(
    origin: str, path: Path, dialect: Dialect, scratch: Path, wanted: Sequence[str], excluded: int
) -> Sheet:
    """The text is parsed into a Parquet file of strings in `scratch`."""
    copy = _Copy(scratch / "copy.csv")
    with duckdb.connect(config={"temp_directory": str(scratch)}) as db, path.open("rb") as raw:
        db.execute(DUCKDB)
        text = io.TextIOWrapper(unpacked(path, raw), dialect.encoding, errors="surrogateescape")
        sample = _sample(text, dialect.skip_rows or 0)
        if "\0" in sample[:4]:
            raise UnicodeError
        about_rows = sample.count("\n") * path.stat().st_size // max(raw.tell(), 1)
        copy.write([sample])
        lines = [line for line in sample.split("\n")[:HEAD_ROWS] if line.strip()]
        if dialect.ruleset.accounts_for_lines:
            marks, parse = find_marks(db, copy.path, lines, dialect, wanted), _Parser.parse_every_line
        else:
            marks, parse = sniff_marks(db, copy.path, lines, dialect), _Parser.parse
        require_memory(origin, about_rows, fit((marks.aligned or marks.cut)(lines)).width - excluded)
        rest: Iterable[str] = iter(lambda: text.read(SAMPLE_CHARACTERS), "")
        if marks.aligned:
            sample = "".join(_as_csv(marks.aligned, io.StringIO(sample)))
            rest = _as_csv(marks.aligned, text)
        copy.write(itertools.chain([sample], rest))
        copy.end()
        most = max(line.count(marks.delim) for line in f"{sample}\n{copy.tail}".split("\n")) + 1
        parsed = parse(_Parser(db, origin, most, dialect, wanted), copy, marks)

    header, rows = parsed.header, len(parsed.is_whole)
    faults = header.faults if copy.is_decoded else [undecodable(origin, dialect, "cp1252"), *header.faults]
    sheet = Sheet(origin, header.names, rows, parsed.reader.read_column, dialect, notes=parsed.notes, faults=faults)
    body = find_body(sheet, header, parsed.is_whole, blanks=copy.lines - parsed.continued - header.rows - rows)
    return replace(sheet, rows=len(body), fetch=lambda position: _taken(sheet.fetch(position), body))


def _taken(cells: Any, rows: Array) -> Any:
    """Rows that follow each other need no copy."""
    return cells[rows[0] : rows[-1] + 1] if rows[-1] - rows[0] < len(rows) else cells.take(rows)


@dataclass
class _Parser:
    db: Any
    origin: str
    most_cells: int
    dialect: Dialect
    wanted: Sequence[str]

    def parse_every_line(self, copy: _Copy, marks: Marks) -> _Parsed:
        """Quotes join lines, unless more lines are whole rows when read one by one."""
        try:
            parsed = self.parse(copy, marks)
        except duckdb.InvalidInputException:
            return self._parse_singly(copy, marks)
        if parsed.continued and _whole_lines(copy, marks, parsed.header.titles) > parsed.is_whole.sum() + 1:
            return self._parse_singly(copy, marks)
        if parsed.continued and not parsed.is_closed:
            raise InputError(
                f"row {len(parsed.is_whole) + 1:,} of {self.origin} opens a quote that is never closed. Is the file "
                "cut off? If not, mend the row"
            )
        return parsed

    def _parse_singly(self, copy: _Copy, marks: Marks) -> _Parsed:
        mended = _Copy(copy.path.with_name("mended.csv"))
        mended.write(_as_csv(marks.cut_singly, copy.read()))
        mended.end()
        note = f"each line of {self.origin} is a row, so quotes that do not pair up within one were read as text"
        return self.parse(mended, Marks(","))._replace(notes=[note])

    def parse(self, copy: _Copy, marks: Marks) -> _Parsed:
        cells = [f"c{n}" for n in range(self.most_cells + 1)]
        parameters = {"path": str(copy.path), "columns": dict.fromkeys(cells, "VARCHAR")}
        parameters |= {"delim": marks.delim, "quote": marks.quote, "escape": marks.escape}
        rows = f"{CELLS} WHERE CASE WHEN trim(c0) != '' THEN true ELSE {_any_filled(cells)} END"
        head = self.db.execute(f"FROM {rows} LIMIT {HEAD_ROWS}", parameters).fetchall()
        header = find_header(self.origin, [row for row in head if row[0] != END], self.dialect, self.wanted)
        width, staged = len(header.names), copy.path.with_suffix(".parquet")
        _stage(self.db, f"{rows} OFFSET {header.rows}", parameters, width, staged)
        reader = pq.ParquetFile(staged).reader
        is_whole = ~np.asarray(reader.read_column(width), bool)
        is_closed = len(is_whole) > 0 and reader.read_row_group(reader.num_row_groups - 1, [0])[0][-1].as_py() == END
        is_whole = is_whole[:-1] if is_closed else is_whole
        found = header.rows + len(is_whole)
        continued = 0 if found == copy.lines else max(sum(1 for _ in copy.filled_lines(marks)) - found, 0)
        notes = [f"{continued:,} line(s) of {self.origin} continue a quoted cell, and so are no rows"]
        return _Parsed(header, reader, is_whole, is_closed, continued, notes if continued else [])


def _whole_lines(copy: _Copy, marks: Marks, titles: int) -> int:
    """How many lines in a row, each read alone, are like rows of the table, from the first that is."""
    rows = iter(marks.cut_singly(itertools.islice(copy.filled_lines(marks), titles, None)))
    head = list(itertools.islice(rows, HEAD_ROWS))
    width = fit(head).width
    has_numbers = any(map(is_number, itertools.chain(*head)))

    def is_like_a_row(cells: list[str]) -> bool:
        """The end of a quoted text may have just enough commas, but seldom a number between them too."""
        is_prose = has_numbers and cells[-1].endswith(marks.quote) and not any(map(is_number, cells))
        return len(cells) == width and not is_prose

    runs = itertools.groupby(itertools.chain(head, rows), is_like_a_row)
    return next((sum(1 for _ in run) for is_whole, run in runs if is_whole), 0)


def undecodable(origin: str, dialect: Dialect, likeliest: str) -> Fault:
    problem = (
        f"{origin} is not {dialect.encoding} text. Set data.encoding: Excel saves CSV as cp1252 in Western Europe "
        "and the Americas, and 'Unicode text' as utf-16"
    )
    return Fault(problem, encoding=likeliest)


def _sample(text: io.TextIOWrapper, skip_rows: int) -> str:
    """The first rows, ending outside any quoted cell."""
    for _ in itertools.islice(text, skip_rows):
        pass
    sample = text.read(SAMPLE_CHARACTERS).removeprefix("\ufeff") + text.readline()
    while sample.count('"') % 2 and len(sample) < 2 * SAMPLE_CHARACTERS and (line := text.readline()):
        sample += line
    return sample


def _as_csv(cut: Cutter, lines: Iterable[str]) -> Iterator[str]:
    rows = (",".join('"' + cell.replace('"', '""') + '"' for cell in row) + "\n" for row in cut(lines))
    return iter(lambda: "".join(itertools.islice(rows, 1000)), "")


def _stage(db: Any, rows: str, parameters: dict[str, Any], width: int, path: Path) -> None:
    """Write the first `width` cells of each row, and then whether the row has another length."""
    cells = list(parameters["columns"])
    named, spare = cells[:width], cells[width:]
    db.execute(f"SET memory_limit = '{100 + len(cells) // 2}MB'")  # or it keeps all the text that it has read
    db.execute("PRAGMA disable_optimizer")  # whose time grows with the square of the columns
    db.execute(
        f"""COPY (SELECT {", ".join(named)}, {named[-1]} IS NULL OR {_any_filled(spare)} FROM {rows})
        TO $to (COMPRESSION uncompressed, DICTIONARY_SIZE_LIMIT 0, ROW_GROUP_SIZE {2048 + 10**6 // len(cells)})""",
        {"to": str(path), **parameters},
    )


def _any_filled(cells: list[str]) -> str:
    return f"trim(concat({', '.join(cells)})) != ''"
