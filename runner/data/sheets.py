"""Files and Python objects as named columns, each of which can be read as numbers or as text."""

import glob
import math
import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np

from runner.backends import NumPyBackend
from runner.settings import Array, InputError, SettingError, Settings, Whole

COPIES = 3  # loading holds the table, its splits and the reader's buffers


@dataclass(frozen=True, kw_only=True)
class Dialect(Settings):
    """How a text file is written. conf/data/file.yaml explains each field."""

    encoding: str = "utf-8"
    delimiter: Literal["comma", "semicolon", "tab", "pipe", "space"] | None = None
    decimal: Literal["point", "comma"] = "point"
    thousands: bool = False
    header: bool = True
    skip_rows: Whole | None = None

    def check(self) -> None:
        try:
            "".encode(self.encoding)
        except LookupError:
            raise SettingError("encoding", self.encoding, "a text encoding such as utf-8, cp1252 or utf-16") from None

    def number_sql(self, cell: str) -> str:
        """SQL for the number in the text `cell`, or NaN. The cast alone would read the code 1_2 as 12."""
        digits = cell
        if self.decimal == "comma":  # swapped, not replaced: 1.234 must not pass for a fraction
            digits = f"translate({digits}, ',.', '.,')"
        if self.thousands:
            digits = rf"regexp_replace({digits}, '[,''\x{{2019}}\pZ](\d\d\d)', '\1', 'g')"
        return f"""coalesce(
            if(contains({cell}, '_'), 'nan', try_cast({digits} AS DOUBLE)),
            try_cast(replace(trim({digits}), '−', '-') AS DOUBLE),
            CASE lower(trim({cell})) WHEN 'true' THEN 1 WHEN 'false' THEN 0 END,
            'nan')"""


class Sheet(ABC):
    """One file, or one object in memory. Columns go by position, so that no name ever reaches SQL."""

    origin: str
    names: list[str]  # "" where a column has none
    rows: int
    title_rows = 0

    @abstractmethod
    def numbers(self, column: int) -> Array:
        """float64, with NaN where a cell is not a number. True and false are 1 and 0."""

    @abstractmethod
    def texts(self, column: int) -> Array:
        """Every cell as a string; "" if it is empty."""

    def words(self, column: int) -> Array:
        """The text of the cells that are not numbers, perhaps without repeats."""
        return np.asarray(self.texts(column)[np.isnan(self.numbers(column))])


class Arrays(Sheet):
    def __init__(self, origin: str, columns: Sequence[tuple[Any, Array]]) -> None:
        if len({array.shape for _, array in columns}) != 1 or columns[0][1].ndim != 1:
            raise InputError(f"expected columns of one length in {origin}, each a flat list of values")
        self.origin, self.names = origin, [tidy(str(name)) for name, _ in columns]
        self.arrays, self.rows = [array for _, array in columns], len(columns[0][1])

    def numbers(self, column: int) -> Array:
        if self.arrays[column].dtype.kind in "biuf":
            return self.arrays[column].astype(np.float64)
        return np.fromiter(map(self._number, self.texts(column)), np.float64)

    def texts(self, column: int) -> Array:
        return np.fromiter(map(self._text, self.arrays[column]), object)

    @staticmethod
    def _text(cell: object) -> str:
        text = cell.decode(errors="replace") if isinstance(cell, bytes) else str(cell)
        return "" if not isinstance(cell, str) and text in ("None", "nan", "<NA>", "NaT") else text

    @staticmethod
    def _number(text: str) -> float:
        try:
            return math.nan if "_" in text else float(text)
        except ValueError:
            return {"true": 1, "false": 0}.get(text.strip().lower(), math.nan)


class Parquet(Sheet):
    """Read a few columns at a time, so that the table is never in memory as float64."""

    def __init__(self, origin: str, db: Any, path: Path, dialect: Dialect) -> None:
        self.relation = db.read_parquet(glob.escape(str(path.absolute())), hive_partitioning=False)
        self.origin, self.dialect, self.rows = origin, dialect, len(self.relation)
        self.names = [tidy(name).replace("__index_level_0__", "") for name in self.relation.columns]
        self.types = [kind.id for kind in self.relation.types]
        self.block: dict[int, Array] = {}

    def numbers(self, column: int) -> Array:
        if column not in self.block:  # a query's cost grows with the table's width, so each fetches a million cells
            columns = range(column, min(column + math.ceil(10**6 / self.rows), len(self.names)))
            query = ", ".join(f"{self.number_sql(each)} AS n{each}" for each in columns)
            self.block = dict(zip(columns, self.relation.project(query).fetchnumpy().values(), strict=True))
        return self.block[column]

    def texts(self, column: int) -> Array:
        return fetch(self.relation.project(self.text_sql(column)))

    def words(self, column: int) -> Array:
        cells = self.relation.project(f"{self.text_sql(column)} AS text, {self.number_sql(column)} AS number")
        return fetch(cells.filter("isnan(number)").project("text").distinct().order("text"))

    def text_sql(self, column: int) -> str:
        return f"coalesce(#{column + 1}::VARCHAR, '')"

    def number_sql(self, column: int) -> str:
        if self.types[column] in ("varchar", "enum"):
            return self.dialect.number_sql(self.text_sql(column))
        return f"coalesce(try_cast(#{column + 1} AS DOUBLE), 'nan')"


def fetch(result: Any) -> Array:
    """The only column of a DuckDB result."""
    return np.asarray(*result.fetchnumpy().values())


def tidy(text: str) -> str:
    """Without outer or no-break spaces, and with accents in one form: macOS and Windows spell é differently."""
    return unicodedata.normalize("NFC", text.strip().replace("\xa0", " "))


def listed(items: Sequence[object], most: int = 12) -> str:
    return ", ".join(map(repr, items[:most])) + (f" and {len(items) - most:,} more" if len(items) > most else "")


def require_memory(origin: str, rows: int, features: int) -> None:
    needed, memory = COPIES * 4 * rows * features, NumPyBackend().memory()
    if needed > memory:
        raise InputError(
            f"{origin}: loading about {rows:,} rows of {features:,} features needs {needed / 1e9:,.1f} GB, and this "
            f"machine has {memory / 1e9:,.1f} GB. Use fewer rows, or leave columns out with data.exclude"
        )
