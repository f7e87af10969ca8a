"""One table, for the terminal, for CSV and for the report."""

import csv
import io
import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from runner.analysis.ranking import as_number
from runner.records.files import replacing


def shown(cell: object) -> str:
    if isinstance(cell, float):
        return "–" if math.isnan(cell) else f"{cell:.4g}"
    return str(cell)


@dataclass(frozen=True)
class Table:
    header: list[str]
    rows: Sequence[Sequence[object]]

    def text(self, limit: int | None = None) -> str:
        lines = [self.header, *([shown(cell) for cell in row] for row in self.rows[:limit])]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        text = "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)
        hidden = len(self.rows) + 1 - len(lines)
        return f"{text}\n... and {hidden:,} more" if hidden else text

    def write_csv(self, path: Path) -> None:
        text = io.StringIO()
        lines: list[Sequence[object]] = [self.header, *self.rows]
        csv.writer(text).writerows(map(_for_spreadsheet, line) for line in lines)
        with replacing(path) as file:
            file.write(text.getvalue().encode())


def _for_spreadsheet(cell: object) -> object:
    """A leading apostrophe keeps a spreadsheet from running text as a formula."""
    if isinstance(cell, str) and cell.lstrip(" ").startswith(tuple("=+-@\t\r\n")) and as_number(cell) is None:
        return f"'{cell}"
    return "" if isinstance(cell, float) and math.isnan(cell) else cell
