"""Tables: as DataFrames and CSV with every digit, and laid out for reading."""

import functools
import itertools
import math
import re
import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np
import orjson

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
        return [_laid_out(header, cells) for header, cells in (self.readable or self.data).items()]

    def csv(self) -> bytes:
        return b"".join(csv_blocks(self.data))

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


def in_order(values: Iterable[str]) -> list[str]:
    """Each once: the numbers by their size, and then any text."""
    return sorted(set(values), key=lambda value: (math.inf if (number := as_number(value)) is None else number, value))


def csv_blocks(columns: Mapping[str, Any]) -> Iterator[bytes]:
    """Lists, arrays or a DataFrame, as the csv module writes for Excel. Numbers keep every digit, and NaN is empty."""
    yield b",".join(map(_csv_cell, columns)) + b"\r\n"
    arrays = [_as_array(columns[name]) for name in columns]
    for start in range(0, len(arrays[0]) if arrays else 0, CSV_BLOCK_ROWS):
        block, parts = [array[start : start + CSV_BLOCK_ROWS] for array in arrays], []
        for kind, neighbours in itertools.groupby(block, _number_kind):
            if kind:  # many times as fast as a cell at a time
                numbers = np.stack(list(neighbours), axis=1).astype(f"{kind}8", order="C")
                parts.append(orjson.dumps(numbers, option=orjson.OPT_SERIALIZE_NUMPY)[2:-2].split(b"],["))
            else:
                parts += [list(map(_csv_cell, array.tolist())) for array in neighbours]
        rows = map(b",".join, zip(*parts, strict=True))
        yield b"\r\n".join([row or b'""' for row in rows]) + b"\r\n"  # readers skip an empty line


def _as_array(column: Any) -> Array:
    if isinstance(column, np.ndarray) or getattr(column, "dtype", None) in ("int64", "float32", "float64"):
        return np.asarray(column)
    return np.fromiter(column, object, len(column))


def _number_kind(array: Array) -> str:
    return array.dtype.kind if array.dtype.kind in "iuf" and np.isfinite(array).all() else ""


def _csv_cell(cell: object) -> bytes:
    if isinstance(cell, str):
        return _csv_text(cell)
    return b"" if cell is None or (text := str(cell)) in ("nan", "<NA>") else _csv_text(text)


@functools.lru_cache(maxsize=4096)
def _csv_text(text: str) -> bytes:
    """A leading apostrophe keeps a spreadsheet from running text as a formula."""
    if text.lstrip(" ").startswith(_FORMULA_STARTS) and text != "-inf" and as_number(text) is None:
        text = f"'{text}"
    return ('"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text).encode()


def as_number(text: str) -> float | None:
    try:
        return float(text) if math.isfinite(float(text)) else None
    except ValueError:
        return None
