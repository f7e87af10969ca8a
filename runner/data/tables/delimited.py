"""CSV, TSV and aligned columns. DuckDB finds the dialect and parses; no row is skipped or padded unseen."""

import contextlib
import csv
import gzip
import io
import itertools
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import duckdb
import numpy as np
import pyarrow.parquet as pq

from runner.data.messages import Fault, listed
from runner.data.options import Dialect
from runner.data.tables.sheets import HEAD_ROWS, Sheet, header, require_memory
from runner.settings import InputError

DELIMITERS = {"comma": ",", "semicolon": ";", "tab": "\t", "pipe": "|", "space": " "}
SAMPLE_CHARACTERS = 1 << 18
DUCKDB = """
    SET autoinstall_known_extensions = false; SET autoload_known_extensions = false; SET enable_progress_bar = false;
    -- Left at its default, each of these holds the whole file in memory.
    SET threads = 1; SET read_ahead_depth = 0; SET enable_external_file_cache = false;
"""
# An empty cell is '', so that NULL marks the padding of a short row. Columns go by position: no name reaches SQL.
CELLS = """read_csv($path, columns = $columns, delim = $delim, quote = $quote, escape = $escape, nullstr = chr(1),
                    auto_detect = false, header = false, null_padding = true, parallel = false,
                    buffer_size = 4194304)"""
Splitter = Callable[[Iterable[str]], Iterable[list[str]]]


class Sniffed(NamedTuple):
    delim: str
    quote: str = '"'
    escape: str = '"'
    skipped: int = 0  # lines above those that fit


def read_delimited(origin: str, path: Path, dialect: Dialect, scratch: Path, excluded: int) -> Sheet:
    """The text is parsed once, into a Parquet file of strings in `scratch`."""
    copy, staged = scratch / "copy.csv", scratch / "cells.parquet"
    with duckdb.connect(config={"temp_directory": str(scratch)}) as db, path.open("rb") as raw:
        db.execute(DUCKDB)
        unzipped = gzip.GzipFile(fileobj=raw) if path.suffix.lower() == ".gz" else raw
        text = io.TextIOWrapper(unzipped, dialect.encoding, errors="surrogateescape")
        sample = _sample(text, dialect.skip_rows or 0)
        if "\0" in sample[:4]:
            raise UnicodeError
        about_rows = sample.count("\n") * path.stat().st_size // max(raw.tell(), 1)
        is_text = _append(copy, [sample])
        sniffed = _sniff(db, copy, sample, dialect)
        rest: Iterable[str] = iter(lambda: text.read(SAMPLE_CHARACTERS), "")
        if split := _aligned(sample, sniffed, dialect):
            sample = "".join(_as_csv(split, io.StringIO(sample)))
            rest, sniffed = _as_csv(split, text), Sniffed(",")
            copy.unlink()
            _append(copy, [sample])
        sniffed = sniffed or Sniffed(DELIMITERS[dialect.delimiter or "comma"])

        cells = [f"c{n}" for n in range(max(line.count(sniffed.delim) for line in sample.split("\n")) + 2)]
        parameters: dict[str, Any] = {"path": str(copy), "columns": dict.fromkeys(cells, "VARCHAR")}
        parameters |= {"delim": sniffed.delim, "quote": sniffed.quote, "escape": sniffed.escape}
        rows = f"{CELLS} WHERE CASE WHEN trim(c0) != '' THEN true ELSE {_any_filled(cells)} END"
        head = db.execute(f"FROM {rows} LIMIT {HEAD_ROWS}", parameters).fetchall()
        above, names, fault = header(origin, head, dialect)
        require_memory(origin, about_rows, len(names) - excluded)
        is_text &= _append(copy, rest)
        _stage(db, f"{rows} OFFSET {above}", parameters, len(names), staged)

    reader = pq.ParquetFile(staged).reader
    sheet = Sheet(origin, names, reader.metadata.num_rows, reader.read_column, dialect)
    if titles := above - (dialect.header is not False and not fault) + (dialect.skip_rows or 0):
        sheet.notes.append(f"skipped {titles} row(s) above the data in {origin}")
    sheet.faults += filter(None, [None if is_text else undecodable(origin, dialect, "cp1252"), fault])
    if len(ragged := np.flatnonzero(reader.read_column(len(names)))):
        row = int(ragged[0])
        raise InputError(
            f"row {row + 1:,} of {origin}, which starts with {str(sheet.fetch(0)[row])[:40]!r}, does not have the "
            f"header's {len(names)} cells ({listed(names)}). Is the file cut off? If not, mend the row, or set "
            "data.delimiter or data.skip_rows"
        )
    return sheet


def undecodable(origin: str, dialect: Dialect, likeliest: str) -> Fault:
    saved_as = "'Unicode text'" if likeliest == "utf-16" else "CSV in Western Europe and the Americas"
    problem = f"{origin} is not {dialect.encoding} text. Set data.encoding: {likeliest} is how Excel saves {saved_as}"
    return Fault(problem, encoding=likeliest)


def _sample(text: io.TextIOWrapper, skip_rows: int) -> str:
    """The first rows, ending outside any quoted cell."""
    for _ in itertools.islice(text, skip_rows):
        pass
    sample = text.read(SAMPLE_CHARACTERS).removeprefix("\ufeff") + text.readline()
    while sample.count('"') % 2 and len(sample) < 2 * SAMPLE_CHARACTERS and (line := text.readline()):
        sample += line
    return sample


def _append(path: Path, pieces: Iterable[str]) -> bool:
    """Whether all had been decoded. What had not is written as ?, so that the file's other faults can be found."""
    decoded = True
    with path.open("a", encoding="utf-8", errors="replace", newline="") as file:
        for piece in pieces:
            decoded &= piece.isascii() or not re.search("[\udc80-\udcff]", piece)
            file.write(piece)
    return decoded


def _sniff(db: Any, copy: Path, sample: str, dialect: Dialect) -> Sniffed | None:
    def attempt(delim: str | None, tolerant: bool = False) -> Sniffed | None:
        options = f"comment = '', ignore_errors = {tolerant}" + (f", delim = '{delim}'" if delim else "")
        with contextlib.suppress(duckdb.InvalidInputException):
            query = f"SELECT Delimiter, Quote, Escape, SkipRows, len(Columns) FROM sniff_csv(?, {options})"
            delim, quote, escape, skipped, columns = db.execute(query, [str(copy)]).fetchone()
            if columns > 1:
                quote = "'" if quote == "'" and dialect.ruleset.finds_layout else '"'
                return Sniffed(str(delim), quote, "\\" if escape == "\\" else quote, skipped)
        return None

    # The sniffer can look past a title or past a broken row, but not both at once, so it gets a try at each.
    given = DELIMITERS.get(dialect.delimiter or "")
    found = attempt(given) or attempt(given, tolerant=True)
    if found and found.delim == "," and not given and dialect.ruleset.finds_layout:
        # It favours whatever cuts the most columns, and decimal commas cut more than the true delimiter.
        for rival in filter(None, (attempt(delim) for delim in ";\t|" if delim in sample)):
            if rival.skipped <= found.skipped:
                return rival
    return found


def _aligned(sample: str, sniffed: Sniffed | None, dialect: Dialect) -> Splitter | None:
    """How to cut the lines, if their columns are lined up with spaces and no one character parts them."""
    lines = [line for line in sample.split("\n")[:HEAD_ROWS] if line.strip()]

    def fit(split: Splitter) -> tuple[int, int]:
        """How many lines have the commonest number of cells, and that number."""
        widths = Counter(len(row) for row in split(lines) if len(row) > 1)
        return max(((count, width) for width, count in widths.items()), default=(0, 0))

    if not dialect.ruleset.finds_layout or dialect.delimiter not in (None, "space"):
        return None
    best = max(_at_spaces, _at_wide_spaces, key=fit)
    count, width = fit(best)
    if sniffed is None:
        return best if 2 * count > len(lines) else None
    rival = fit(lambda lines: csv.reader(lines, delimiter=sniffed.delim[0], quotechar=sniffed.quote))
    if sniffed.delim == "\t" and 2 * sum(bool(re.search(r"\S  +\S", line)) for line in lines) > len(lines):
        return best if (count, width) > rival else None
    return best if count > rival[0] and (sniffed.delim == " " or sniffed.delim not in lines[0]) else None


def _at_spaces(lines: Iterable[str]) -> Iterable[list[str]]:
    cell = re.compile(r"""(?:"([^"]*)"|'([^']*)')(?!\S)|(\S+)""")
    return (list(map("".join, cell.findall(line))) for line in lines)


def _at_wide_spaces(lines: Iterable[str]) -> Iterable[list[str]]:
    return (re.split(r"\s{2,}|\t", line.strip()) for line in lines)


def _as_csv(split: Splitter, lines: Iterable[str]) -> Iterator[str]:
    return (",".join('"' + cell.replace('"', '""') + '"' for cell in row) + "\n" for row in split(lines))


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
