"""How the lines of a text file are cut into cells, as found from a sample of them."""

import contextlib
import csv
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import duckdb

from runner.data.options import Dialect
from runner.data.tables.layout import has_name

DELIMITERS = {"comma": ",", "semicolon": ";", "tab": "\t", "pipe": "|", "space": " "}
Cutter = Callable[[Iterable[str]], Iterable[list[str]]]


class Marks(NamedTuple):
    delim: str
    quote: str = '"'
    escape: str = '"'
    skipped: int = 0  # lines above those that fit

    def cut(self, lines: Iterable[str]) -> Iterable[list[str]]:
        limit = csv.field_size_limit(1 << 30)  # the whole process's, so it is put back
        try:
            return list(csv.reader(lines, delimiter=self.delim[0], quotechar=self.quote))
        finally:
            csv.field_size_limit(limit)

    def cut_singly(self, lines: Iterable[str]) -> Iterable[list[str]]:
        """A row for each line. Where the quotes of a line do not pair up around cells, they are text."""
        escape = None if self.escape == self.quote else self.escape
        for line in lines:
            try:
                yield from csv.reader([line], delimiter=self.delim[0], escapechar=escape, strict=True)
            except csv.Error:
                yield line.rstrip("\n").split(self.delim)


class Fit(NamedTuple):
    """The commonest number of cells in a row, if above one, and how many rows have it."""

    rows: int
    width: int


def fit(rows: Iterable[list[str]]) -> Fit:
    widths = Counter(len(row) for row in rows if len(row) > 1)
    return max((Fit(count, width) for width, count in widths.items()), default=Fit(0, 0))


def find_marks(db: Any, sample: Path, lines: list[str], dialect: Dialect, wanted: Sequence[str]) -> Marks | None:
    """The delimiter and the quotes, unless no one character parts the cells."""

    def sniff(delim: str | None, tolerant: bool = False) -> Marks | None:
        options = f"comment = '', ignore_errors = {tolerant}" + (f", delim = '{delim}'" if delim else "")
        with contextlib.suppress(duckdb.InvalidInputException):
            query = f"SELECT Delimiter, Quote, Escape, SkipRows, len(Columns) FROM sniff_csv(?, {options})"
            delim, quote, escape, skipped, columns = db.execute(query, [str(sample)]).fetchone()
            if columns > 1:
                quote = "'" if quote == "'" and dialect.ruleset.finds_layout else '"'
                return Marks(str(delim), quote, "\\" if escape == "\\" else quote, skipped)
        return None

    given = DELIMITERS.get(dialect.delimiter or "")
    if dialect.ruleset.accounts_for_lines:
        delim = given or _best_delimiter(lines, [] if dialect.header is False else wanted)
        if delim and re.search(rb"['\\]", sample.read_bytes()):  # the quotes may be single, or escaped
            return sniff(delim, tolerant=True) or Marks(delim)
        return Marks(delim) if delim else None
    # The earlier rules leave the delimiter to DuckDB, which can look past a title or a broken row, but not both.
    found = sniff(given) or sniff(given, tolerant=True)
    if found and found.delim == "," and not given and dialect.ruleset.finds_layout:
        rivals = filter(None, map(sniff, ";\t|"))  # decimal commas cut more columns than the true delimiter
        return next((rival for rival in rivals if rival.skipped <= found.skipped), found)
    return found


def _best_delimiter(lines: list[str], wanted: Sequence[str]) -> str | None:
    """That which gives most rows one width, and among them a header with a wanted name. Commas lose a tie."""
    merits = {}
    for delim in [delim for delim in ";\t|," if delim in "".join(lines)]:
        rows = list(Marks(delim).cut(lines))
        count, width = fit(rows)
        has_header = any(len(row) == width and has_name(row, wanted) for row in rows)
        if has_header or 2 * count > len(rows):
            merits[delim] = (has_header, count, delim != ",", width)
    return max(merits, key=merits.__getitem__, default=None)


def find_alignment(lines: list[str], marks: Marks | None, dialect: Dialect) -> Cutter | None:
    """How to cut the lines, if their columns are lined up with spaces and that fits them better than `marks`."""
    if not dialect.ruleset.finds_layout or dialect.delimiter not in (None, "space"):
        return None
    best = max(_at_spaces, _at_wide_spaces, key=lambda cut: fit(cut(lines)))
    aligned = fit(best(lines))
    if marks is None:
        return best if 2 * aligned.rows > len(lines) else None
    delimited = fit(marks.cut(lines))
    if marks.delim == "\t" and 2 * sum(bool(re.search(r"\S  +\S", line)) for line in lines) > len(lines):
        return best if aligned > delimited else None
    return best if aligned.rows > delimited.rows and (marks.delim == " " or marks.delim not in lines[0]) else None


def _at_spaces(lines: Iterable[str]) -> Iterable[list[str]]:
    cell = re.compile(r"""(?:"([^"]*)"|'([^']*)')(?!\S)|(\S+)""")
    return (list(map("".join, cell.findall(line))) for line in lines)


def _at_wide_spaces(lines: Iterable[str]) -> Iterable[list[str]]:
    return (re.split(r"\s{2,}|\t", line.strip()) for line in lines)
