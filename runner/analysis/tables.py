"""Tables: as DataFrames and CSV with every digit, and laid out for reading."""

import math
import re
import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np

from runner.analysis.digits import MISSING, shown
from runner.settings import Array

DataFrame: TypeAlias = Any  # pandas's. A command that only writes files never imports it
CSV_BLOCK_ROWS = 16384  # few enough to stay in the cache
_NEEDS_QUOTES = re.compile(r'[",\r\n]')
_FORMULA_STARTS = tuple("=+-@\t\r\n")
_NUMBER = re.compile(rf"(?:-?\d+|{MISSING})(?P<fraction>(?:\.\d+)?(?:e[-+]\d+)?)(?: ± \S+)?")


class Column(NamedTuple):
    """As it is read."""

    header: str
    cells: list[str]
    is_numeric: bool
    paddings: list[str]  # each cell is followed by as much space as this text takes, so that the points line up


@dataclass(frozen=True)
class Table:
    """`data` has the columns as programs get them. `readable` has them for people, where that is different."""

    data: Mapping[str, Sequence[Any]]
    readable: Mapping[str, Sequence[object]] | None = None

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
        return [_laid_out(header, cells) for header, cells in (self.readable or self.data).items()]

    def csv(self) -> bytes:
        """As the csv module writes for Excel. NaN is an empty cell."""
        lines = [self.data, *zip(*self.data.values(), strict=True)]
        return "".join(",".join(map(_csv_cell, line)) + "\r\n" for line in lines).encode()

    def text(self, most_rows: int | None = None) -> str:
        columns = []
        for header, cells, is_numeric, paddings in self.columns:
            padded = [cell + " " * len(padding) for cell, padding in zip(cells[:most_rows], paddings, strict=False)]
            width = max(map(len, [header, *padded]))
            columns.append([cell.rjust(width) if is_numeric else cell.ljust(width) for cell in [header, *padded]])
        lines = ["  ".join(cells).rstrip() for cells in zip(*columns, strict=True)]
        if most_rows is not None and len(self) > most_rows:
            lines.append(f"... and {len(self) - most_rows:,} more")
        return "\n".join(lines)

    def markdown(self, most_rows: int) -> str:
        """As a block of aligned text: MLflow draws a Markdown table with no space between its cells."""
        return textwrap.indent(self.text(most_rows), "    ")


def _laid_out(header: str, values: Sequence[object]) -> Column:
    cells = list(map(shown, values))
    fractions = [number["fraction"] for number in map(_NUMBER.fullmatch, cells) if number]
    if len(fractions) < len(cells) or set(cells) <= {MISSING}:
        return Column(header, cells, False, [""] * len(cells))
    longest = max(fractions, key=len)
    return Column(header, cells, True, [longest[len(fraction) :] for fraction in fractions])


def frame(rows: Iterable[Mapping[str, object]] | Mapping[str, object]) -> DataFrame:
    import pandas as pd

    return pd.DataFrame(rows)


def numbers_csv(columns: Mapping[str, Array]) -> bytes:
    """Long columns of finite numbers, with every digit."""
    import orjson

    lines = [",".join(columns).encode()]
    for start in range(0, len(next(iter(columns.values()))), CSV_BLOCK_ROWS):
        blocks = [column[start : start + CSV_BLOCK_ROWS].tolist() for column in columns.values()]
        cells = [orjson.dumps(block)[1:-1].split(b",") for block in blocks]
        lines.append(b"\r\n".join(map(b",".join, zip(*cells, strict=True))))
    return b"\r\n".join([*lines, b""])


def csv_blocks(table: DataFrame) -> Iterator[bytes]:
    """A long DataFrame as `Table.csv` would write it, but a column at a time, which is many times faster."""
    import pyarrow as pa
    import pyarrow.compute as pc

    yield (",".join(map(_csv_cell, table.columns)) + "\r\n").encode()
    for start in range(0, len(table), CSV_BLOCK_ROWS):
        columns = [_csv_column(column) for _, column in table.iloc[start : start + CSV_BLOCK_ROWS].items()]
        rows = pc.binary_join_element_wise(*columns, ",")
        if len(columns) == 1:
            rows = pc.if_else(pc.equal(rows, ""), '""', rows)  # readers skip an empty line
        yield pc.binary_join(pa.ListArray.from_arrays([0, len(rows)], rows), "\r\n")[0].as_buffer().to_pybytes()
        yield b"\r\n"


def _csv_column(column: Any) -> Any:
    """A pandas column as an Arrow array of cells. Numbers keep every digit."""
    import orjson
    import pyarrow as pa
    import pyarrow.compute as pc

    if column.dtype == "category":
        return _csv_column(column.cat.categories).take(pa.array(column).indices).fill_null("")
    if column.dtype.kind in "iu":
        return pa.array(column).cast(pa.string()).fill_null("")
    if column.dtype.kind != "f":
        return pa.array(map(_csv_cell, column.tolist()))
    values = np.ascontiguousarray(column.to_numpy(float, na_value=math.nan))
    listed = orjson.dumps(values, option=orjson.OPT_SERIALIZE_NUMPY)  # three times as fast as Arrow's cast to text
    cells = pc.split_pattern(pa.array([listed[1:-1]], pa.string()), ",").values
    if (is_null := ~np.isfinite(values)).any():  # JSON has no word for these
        return pc.replace_with_mask(cells, is_null, pa.array(map(_csv_cell, values[is_null].tolist())))
    return cells


def _csv_cell(cell: object) -> str:
    text = "" if cell is None else str(_for_spreadsheet(cell))
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text


def as_number(text: str) -> float | None:
    try:
        return float(text) if math.isfinite(float(text)) else None
    except ValueError:
        return None


def _for_spreadsheet(cell: object) -> object:
    """A leading apostrophe keeps a spreadsheet from running text as a formula."""
    if isinstance(cell, str) and cell.lstrip(" ").startswith(_FORMULA_STARTS) and as_number(cell) is None:
        return f"'{cell}"
    return "" if isinstance(cell, float) and math.isnan(cell) else cell
