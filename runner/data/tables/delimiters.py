"""How the lines of a text file are cut into cells, as found from a sample of them."""

import contextlib
import csv
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from runner.data.options import Dialect
from runner.data.tables.layout import has_name

DELIMITERS = {"comma": ",", "semicolon": ";", "tab": "\t", "pipe": "|", "space": " "}
Cutter = Callable[[Iterable[str]], Iterator[list[str]]]


@dataclass(frozen=True)
class Marks:
    """Cuts lines as the CSV standard (RFC 4180) does, with these marks."""

    delimiter: str
    quote: str = '"'
    escape: str | None = None

    def __call__(self, lines: Iterable[str]) -> Iterator[list[str]]:
        """Raises `csv.Error` where a quote joins lines in a way that the standard forbids, and so would swallow rows.

        Within one line, text or spaces may follow a closing quote, as a spreadsheet allows.
        """
        style: dict[str, Any] = {"delimiter": self.delimiter, "quotechar": self.quote, "escapechar": self.escape}
        style["skipinitialspace"] = self.delimiter != " "
        own_lines: list[str] = []

        def noted() -> Iterator[str]:
            for line in lines:
                own_lines.append(line.removesuffix("\n") + "\n")
                yield own_lines[-1]

        for row in csv.reader(noted(), **style):
            if len(own_lines) > 1 or (row and row[-1].endswith("\n")):
                next(csv.reader(own_lines, **style, strict=True))
            own_lines.clear()
            yield row


class Fit(NamedTuple):
    """The commonest number of cells in a row, if above one, and how many rows have it."""

    rows: int
    width: int


def fit(cut: Cutter, lines: list[str]) -> Fit:
    widths = Counter(len(row) for row in _rows(cut, lines) if len(row) > 1)
    return max((Fit(count, width) for width, count in widths.items()), default=Fit(0, 0))


def find_cutter(sample: str, lines: list[str], dialect: Dialect, wanted: Sequence[str]) -> Cutter:
    """`lines` are the first of the `sample` that are not blank. Columns lined up with spaces win if they fit better."""
    delimiter = DELIMITERS.get(dialect.delimiter or "") or _best_delimiter(lines, wanted)
    marks = _with_quotes(delimiter or ",", sample)
    aligned = max(_at_spaces, _at_wide_spaces, key=lambda cut: fit(cut, lines))
    if dialect.delimiter in (None, "space") and _fits_better(fit(aligned, lines), marks if delimiter else None, lines):
        return aligned
    return marks


def _rows(cut: Cutter, lines: list[str]) -> Iterator[list[str]]:
    """Up to a quote that is not closed, as the last in a sample need not be."""
    with contextlib.suppress(csv.Error):
        yield from cut(lines)


def _best_delimiter(lines: list[str], wanted: Sequence[str]) -> str | None:
    """That which gives most rows one width, and among them a header with a wanted name. Commas lose a tie."""
    merits = {}
    for delimiter in [each for each in ";\t|," if each in "".join(lines)]:
        rows = list(_rows(Marks(delimiter), lines))
        count, width = fit(Marks(delimiter), lines)
        has_header = any(len(row) == width and has_name(row, wanted) for row in rows)
        if has_header or 2 * count > len(rows):
            merits[delimiter] = (has_header, count, delimiter != ",", width)
    return max(merits, key=merits.__getitem__, default=None)


def _with_quotes(delimiter: str, sample: str) -> Marks:
    """The standard's, unless the sample shows single quotes or backslashes at work, and fits as well with them."""
    edge = re.escape(delimiter)
    has_singles = re.search(rf"(^|{edge}) *'[^'\n]*' *({edge}|$)", sample, re.MULTILINE)
    quote = "'" if has_singles and not re.search(rf'(^|{edge}) *"', sample, re.MULTILINE) else '"'
    is_escaped = re.search(rf"\\{quote}(?!{quote}|{edge}|$)", sample, re.MULTILINE)
    standard, other = Marks(delimiter), Marks(delimiter, quote, "\\" if is_escaped else None)
    if other == standard:
        return standard
    return max(other, standard, key=lambda marks: fit(marks, sample.split("\n")).rows)


def _fits_better(aligned: Fit, marks: Marks | None, lines: list[str]) -> bool:
    if marks is None:
        return 2 * aligned.rows > len(lines)
    delimited = fit(marks, lines)
    if marks.delimiter == "\t" and 2 * sum(bool(re.search(r"\S  +\S", line)) for line in lines) > len(lines):
        return aligned > delimited
    return aligned.rows > delimited.rows and (marks.delimiter == " " or marks.delimiter not in lines[0])


def _at_spaces(lines: Iterable[str]) -> Iterator[list[str]]:
    cell = re.compile(r"""(?:"([^"]*)"|'([^']*)')(?!\S)|(\S+)""")
    return (list(map("".join, cell.findall(line))) for line in lines)


def _at_wide_spaces(lines: Iterable[str]) -> Iterator[list[str]]:
    return (re.split(r"\s{2,}|\t", line.strip()) for line in lines)
