"""A table of any origin as named Arrow columns, and what is common to finding them."""

import difflib
import functools
import itertools
import math
import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from runner.backends import NumPyBackend
from runner.data.messages import Fault, listed
from runner.data.options import Dialect
from runner.settings import InputError

COPIES = 3  # loading holds the table, its splits and the reader's buffers
MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "none", "?", "-", "–", "—", ".", "\\n"}  # among numbers and dates
HEAD_ROWS = 200  # enough to find the header by


@dataclass
class Sheet:
    """One file, or one object in memory. Columns are fetched one at a time, so that it is never held whole."""

    origin: str
    names: list[str]  # "" where a column has none
    rows: int
    fetch: Callable[[int], Any]  # the Arrow array at a position
    dialect: Dialect = field(default_factory=Dialect)
    sparse: bool = False  # a column that it lacks is all zeros
    notes: list[str] = field(default_factory=list)
    faults: list[Fault] = field(default_factory=list)
    unreadable: dict[int, str] = field(default_factory=dict)  # why the column at a position cannot be used

    def __post_init__(self) -> None:
        self.names = [tidy(name) for name in self.names]
        self._positions = {name: position for position, name in reversed(list(enumerate(self.names)))}
        if not self.rows:
            raise InputError(f"there are no rows of data in {self.origin}")

    def find(self, name: str) -> str:
        """The column's own spelling of `name`, which may differ in letter case, spaces and underscores."""
        if name in self._positions:
            return name
        if len(found := [known for known in self.names if name_key(known) == name_key(name)]) == 1:
            return found[0]
        nearest = "".join(f"Did you mean {near!r}? " for near in difflib.get_close_matches(name, self.names, n=1))
        raise InputError(
            f"there is no column {name!r} in {self.origin}. {nearest}The columns are {listed(self.names, 40)}"
        )

    def column(self, name: str) -> Any:
        if self.sparse and name not in self._positions and re.fullmatch(r"x_\d+", name):
            return pa.array(np.zeros(self.rows))
        position = self._positions[self.find(name)]
        if position in self.unreadable:
            raise Fault(self.unreadable[position])
        return self.fetch(position)

    @functools.cached_property
    def has_decimal_commas(self) -> bool:
        """Whether some column opens with numbers, such as 2,5, whose commas can be nothing else."""
        for position in range(len(self.names)):
            cells = [str(cell).strip() for cell in self.fetch(position)[:HEAD_ROWS].to_pylist()]
            cells = [cell for cell in cells if cell.casefold() not in MISSING]
            if all(re.fullmatch(r"[-+−]?[\d.]+(,\d+)?", cell) for cell in cells) and any(
                re.search(r"^\D?0,|\d{4},|,(\d\d?|\d{4,})$", cell) for cell in cells
            ):
                return True
        return False


def from_columns(origin: str, table: Any, index_levels: Sequence[Any] = ()) -> Sheet:
    """A DataFrame, with those levels of its index, or a mapping in which a wide array x gives x_0, x_1, ..."""
    if isinstance(table, pd.DataFrame):
        levels = [name for name in table.index.names if name is not None and name in index_levels and name not in table]
        named = [*table.items(), *((name, table.index.get_level_values(name)) for name in levels)]
    elif hasattr(table, "items"):
        named = []
        for key, values in table.items():
            is_pandas = isinstance(values, pd.Series | pd.Index | pd.api.extensions.ExtensionArray)
            array = values if is_pandas else _array(values, 1)
            flat = [array] if array.ndim == 1 else array.reshape(len(array), math.prod(array.shape[1:])).T
            named += [(key if len(flat) == 1 else f"{key}_{index}", column) for index, column in enumerate(flat)]
    else:
        raise InputError(f"expected a pandas DataFrame or a mapping of arrays, got a {type(table).__name__}")
    if len(lengths := {len(column) for _, column in named}) > 1:
        raise InputError(f"expected columns of one length in {origin}, got the lengths {listed(sorted(lengths))}")
    names = ["_".join(filter(None, map(str, name))) if isinstance(name, tuple) else str(name) for name, _ in named]
    return Sheet(origin, names, max(lengths, default=0), lambda position: _arrow(named[position][1]))


def from_rows(rows: Any, names: Sequence[str]) -> Sheet:
    """As `from_columns`, or a list of dicts, an array whose columns are `names`, or one row of any of these."""
    if isinstance(rows, Sequence) and rows and all(isinstance(row, Mapping) for row in rows):
        rows = {key: [row.get(key) for row in rows] for key in dict.fromkeys(itertools.chain(*rows))}
    elif isinstance(rows, pd.Series):
        rows = rows.to_dict()
    elif not hasattr(rows, "items"):
        array = _array(rows, 2)
        if math.prod(array.shape[1:]) != len(names):
            raise InputError(f"expected rows of {len(names)} values ({listed(names)}), got the shape {array.shape}")
        rows = dict(zip(names, array.reshape(-1, len(names)).T, strict=True))
    return from_columns("the rows given", rows, names)


def _array(values: Any, dimensions: int) -> Any:
    return np.array(values, None if hasattr(values, "dtype") else object, copy=None, ndmin=dimensions)


def _arrow(values: Any) -> Any:
    """Numbers, times or text. Categories stay marked as such."""
    if isinstance(values, np.ndarray) and values.dtype.kind in "biuf":
        values = values.astype(float if values.dtype.kind == "f" else values.dtype.newbyteorder("="), copy=False)
        return pa.array(values, from_pandas=True)
    column = pd.Series(values)
    if column.dtype == "category":
        return _arrow(column.astype(object)).cast(pa.string()).dictionary_encode()
    column = (column.sparse.to_dense() if isinstance(column.dtype, pd.SparseDtype) else column).infer_objects()
    if column.dtype.kind == "m":
        column = column.dt.total_seconds()
    if column.dtype.kind not in "biuM":
        column = column.astype(float if column.dtype.kind == "f" else "string")
    return pa.array(column, from_pandas=True)


def tidy(text: str) -> str:
    """Without outer or no-break spaces, and with accents in one form: macOS and Windows spell é differently."""
    return unicodedata.normalize("NFC", text.strip().replace("\xa0", " "))


def shown(cell: object) -> str:
    return "" if cell is None else tidy(str(cell))


def name_key(name: str) -> str:
    """Equal for names that differ only in letter case, spaces and underscores."""
    return re.sub(r"[\s_]+", "", tidy(name)).casefold()


def require_memory(origin: str, rows: int, features: int) -> None:
    needed, memory = COPIES * 4 * rows * features, NumPyBackend().memory()
    if needed > memory:
        raise InputError(
            f"{origin}: loading about {rows:,} rows of {features:,} features needs {needed / 1e9:,.1f} GB, and this "
            f"machine has {memory / 1e9:,.1f} GB. Use fewer rows, or leave columns out with data.exclude"
        )
