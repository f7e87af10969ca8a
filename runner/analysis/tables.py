"""Tables: as DataFrames and CSV with every digit, and laid out for reading."""

import csv
import io
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self, TypeAlias

from runner.analysis.digits import MISSING, shown

DataFrame: TypeAlias = Any  # pandas's. A command that only writes files never imports it
_FORMULA_STARTS = tuple("=+-@\t\r\n")
_NUMBER = re.compile(rf"(-?\d+(\.\d+)?(e[-+]\d+)?|{MISSING})( ± \S+)?")


class Column(NamedTuple):
    """As it is read."""

    header: str
    cells: list[str]
    is_numeric: bool


@dataclass(frozen=True)
class Table:
    """`data` has the columns as programs get them. `readable` has them for people, where that is different."""

    data: Mapping[str, Sequence[Any]]
    readable: Mapping[str, Sequence[object]] | None = None
    labels: int = 1  # how many of the first columns name a row

    @classmethod
    def of(cls, rows: Iterable[Mapping[str, object]]) -> Self:
        rows = list(rows)
        keys = dict.fromkeys(key for row in rows for key in row)
        return cls({key: [row.get(key) for row in rows] for key in keys})

    def __len__(self) -> int:
        return len(next(iter(self.data.values()), ()))

    @property
    def rows(self) -> list[dict[str, Any]]:
        return [dict(zip(self.data, cells, strict=True)) for cells in zip(*self.data.values(), strict=True)]

    @cached_property
    def columns(self) -> list[Column]:
        columns = {header: list(map(shown, cells)) for header, cells in (self.readable or self.data).items()}
        return [Column(header, cells, all(map(_NUMBER.fullmatch, cells))) for header, cells in columns.items()]

    def csv(self) -> bytes:
        """Numbers keep every digit, and NaN is empty."""
        writer = csv.writer(text := io.StringIO())
        writer.writerow(map(no_formula, self.data))
        writer.writerows(zip(*(map(_csv_cell, cells) for cells in self.data.values()), strict=True))
        return text.getvalue().encode()

    def text(self, most_rows: int | None = None) -> str:
        import tabulate

        headers, columns, are_numeric = zip(*self.columns, strict=True)
        rows = list(zip(*columns, strict=True))[:most_rows]
        sides = ["decimal" if is_numeric else "left" for is_numeric in are_numeric]
        usual, tabulate.MIN_PADDING = tabulate.MIN_PADDING, 0  # beside each header. The setting is the whole process's
        text = tabulate.tabulate(rows, headers, "plain", disable_numparse=True, colalign=sides)
        tabulate.MIN_PADDING = usual
        return text if len(rows) == len(self) else f"{text}\n... and {len(self) - len(rows):,} more"


def frame(rows: Iterable[Mapping[str, object]] | Mapping[str, object]) -> DataFrame:
    import pandas as pd

    return pd.DataFrame(rows)


def no_formula(text: str) -> str:
    """A leading apostrophe keeps a spreadsheet from running a cell of text."""
    is_formula = text.lstrip(" ").startswith(_FORMULA_STARTS) and text != "-inf" and as_number(text) is None
    return f"'{text}" if is_formula else text


def in_order(values: Iterable[str]) -> list[str]:
    """Each once: the numbers by their size, and then any text."""
    return sorted(set(values), key=lambda value: (math.inf if (number := as_number(value)) is None else number, value))


def as_number(text: str) -> float | None:
    try:
        return float(text) if math.isfinite(float(text)) else None
    except ValueError:
        return None


def _csv_cell(cell: object) -> object:
    if isinstance(cell, float):
        return None if math.isnan(cell) else float(cell)
    return no_formula(cell) if isinstance(cell, str) else cell
