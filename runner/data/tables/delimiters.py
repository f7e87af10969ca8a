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
    aligned: Cutter | None = None  # cuts lines whose columns are lined up with spaces. They are then written as CSV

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


def find_marks(db: Any, sample: Path, lines: list[str], dialect: Dialect, wanted: Sequence[str]) -> Marks:
    delim = DELIMITERS.get(dialect.delimiter or "") or _best_delimiter(lines, wanted)
    found = Marks(delim) if delim else None
    if delim and re.search(rb"['\\]", sample.read_bytes()):  # the quotes may be single, or escaped
        found = sniff(db, sample, delim, tolerant=True) or found
    return find_alignment(lines, found, dialect)


def sniff(db: Any, sample: Path, delim: str | None, tolerant: bool = False) -> Marks | None:
    options = f"comment = '', ignore_errors = {tolerant}" + (f", delim = '{delim}'" if delim else "")
    with contextlib.suppress(duckdb.InvalidInputException):
        query = f"SELECT Delimiter, Quote, Escape, SkipRows, len(Columns) FROM sniff_csv(?, {options})"
        delim, quote, escape, skipped, columns = db.execute(query, [str(sample)]).fetchone()
        if columns > 1:
            quote = "'" if quote == "'" else '"'
            return Marks(str(delim), quote, "\\" if escape == "\\" else quote, skipped)
    return None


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


def find_alignment(lines: list[str], marks: Marks | None, dialect: Dialect) -> Marks:
    """`marks`, unless the columns are lined up with spaces and that fits the lines better."""
    cut = max(_at_spaces, _at_wide_spaces, key=lambda cut: fit(cut(lines)))
    if dialect.delimiter in (None, "space") and _fits_better(fit(cut(lines)), marks, lines):
        return Marks(",", aligned=cut)
    return marks or Marks(DELIMITERS[dialect.delimiter or "comma"])


def _fits_better(aligned: Fit, marks: Marks | None, lines: list[str]) -> bool:
    if marks is None:
        return 2 * aligned.rows > len(lines)
    delimited = fit(marks.cut(lines))
    if marks.delim == "\t" and 2 * sum(bool(re.search(r"\S  +\S", line)) for line in lines) > len(lines):
        return aligned > delimited
    return aligned.rows > delimited.rows and (marks.delim == " " or marks.delim not in lines[0])


def _at_spaces(lines: Iterable[str]) -> Iterable[list[str]]:
    cell = re.compile(r"""(?:"([^"]*)"|'([^']*)')(?!\S)|(\S+)""")
    return (list(map("".join, cell.findall(line))) for line in lines)


def _at_wide_spaces(lines: Iterable[str]) -> Iterable[list[str]]:
    return (re.split(r"\s{2,}|\t", line.strip()) for line in lines)
