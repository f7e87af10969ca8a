"""Columns by name, and what their cells mean: numbers, labels or nothing."""

import difflib
import functools
import re
from collections.abc import Iterable
from typing import Any, TypedDict

import numpy as np

from runner.data.sheets import Sheet, listed, require_memory, tidy
from runner.settings import Array, InputError

LARGEST = 1e38  # the difference of two such values still fits in float32
MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "none", "?", "-", "–", "—", ".", "\\n"}  # among numbers only
DATE = re.compile(r"\d{1,4}([-/. ])\w{1,9}\1\d{2,4}\b.*|\w{3,9}\.? \d\d?, \d{4}.*|\d\d?:\d\d.*")
QUANTITY = re.compile(r"\W*\d[\d\W]*(\s\w+|[eE][-+]?\d+)?")  # 1,5 or $1,200 or 12 kg
RANGE = re.compile(r"\d+ ?[-–] ?\d+")


class Column(TypedDict):
    """How one column of a table becomes features: a number less `offset`, or a 0 or 1 for each category."""

    name: str
    categories: list[Any] | None
    offset: float  # taken off in float64: float32 cannot tell 1700000001 from 1700000002
    fill: float | None  # stands in for a missing value; None refuses one. For categories −1, which is none of them


class Table:
    """The rows of one or more sheets, end to end. Only those in `kept` are read."""

    def __init__(self, *sheets: Sheet) -> None:
        self.sheets, self.origin = sheets, sheets[0].origin
        self.scan = functools.lru_cache(maxsize=1)(self._scan)  # a column is asked about several times in a row
        self.kept = np.arange(sum(sheet.rows for sheet in sheets))
        for sheet in sheets:
            if not sheet.rows:
                raise InputError(f"there are no rows of data in {sheet.origin}")

    def numbers(self, name: str) -> Array:
        """float64, with NaN for missing values. Refuses text and infinities."""
        values, words = self.scan(name)
        for word in words[:1]:
            raise self._not_a_number(name, word)
        for row in np.flatnonzero(np.abs(values) > LARGEST)[:1]:
            raise InputError(f"{self.cell(name, row)} is {values[row]:g}; numbers must be finite and within ±1e38")
        return values

    def labels(self, name: str, as_text: bool | None = None) -> tuple[Array, list[Any]]:
        """Each row's index into the sorted labels, or NaN, and the labels: numbers if all are, so that 1.0 is 1."""
        if as_text is None:
            values, words = self.scan(name)
            as_text = bool(words) or bool((np.abs(values) > 2**53).any())
        if as_text:
            texts = self._read("texts", name)[self.kept]
            tidied = {text: tidy(text) for text in set(texts)}
            labels = sorted(set(tidied.values()) - {""})
            index = {label: code for code, label in enumerate(labels)}
            return np.fromiter((index.get(tidied[text], np.nan) for text in texts), np.float64), labels
        values = self.numbers(name)
        distinct = np.unique(values[~np.isnan(values)])
        codes = np.where(np.isnan(values), np.nan, np.searchsorted(distinct, values))
        return codes, [int(value) if value.is_integer() else value for value in distinct.tolist()]

    def _scan(self, name: str) -> tuple[Array, list[str]]:
        """The column as numbers, and the words in it that are neither numbers nor marks of a missing value."""
        values = self._read("numbers", name)[self.kept]
        words = dict.fromkeys(map(tidy, self._read("words", name))) if np.isnan(values).any() else {}
        return values, [word for word in words if word.casefold() not in MISSING]

    def is_text(self, name: str) -> bool:
        """Whether the column is plainly categories: no cell is a number, and most do not resemble one or a date."""
        values, words = self.scan(name)
        some = words[:: len(words) // 1000 + 1]
        numeric = [
            word for word in some if (QUANTITY.fullmatch(word) or DATE.fullmatch(word)) and not RANGE.fullmatch(word)
        ]
        return 2 * len(numeric) < len(some) and bool(np.isnan(values).all())

    def encode(self, columns: Iterable[Column], count: int) -> tuple[Array, list[Column]]:
        """(rows, features) float32, and the `count` columns. These may be fitted lazily, to parse each just once."""
        compact, done = np.empty((len(self.kept), count), np.float32), []
        for index, column in enumerate(columns):
            name, categories = column["name"], column["categories"]
            values = self.numbers(name) if categories is None else self._codes(name, categories)
            if column["fill"] is None:
                self.refuse_missing(name, values)
            else:
                values = np.where(np.isnan(values), column["fill"], values)
            compact[:, index] = values - column["offset"]
            done.append(column)
        return self._one_hot(compact, done), done

    def keep(self, rows: Array) -> None:
        self.kept = self.kept[rows]
        self.scan.cache_clear()

    def refuse_missing(self, name: str, values: Array) -> None:
        if len(rows := np.flatnonzero(np.isnan(values))):
            raise InputError(
                f"{self.cell(name, rows[0])} has no value ({len(rows):,} missing in this column). "
                "Train with data.missing=drop to leave such rows out, or data.missing=fill to fill them in"
            )

    def cell(self, name: str, row: int) -> str:
        """Where a kept row's cell is, in words."""
        row = int(self.kept[row])
        for sheet in self.sheets:
            if row < sheet.rows:
                break
            row -= sheet.rows
        return f"column {name!r} in row {row + 1:,} of {sheet.origin}"

    def _read(self, method: str, name: str) -> Array:
        return np.concatenate([getattr(sheet, method)(find(sheet, name)[0]) for sheet in self.sheets])

    def _one_hot(self, compact: Array, columns: list[Column]) -> Array:
        if not any(column["categories"] for column in columns):
            return compact
        widths = [width(column) for column in columns]
        require_memory(self.origin, len(compact), sum(widths))
        x = np.repeat(compact, widths, axis=1)
        for column, block in zip(columns, np.split(x, np.cumsum(widths[:-1], dtype=int), axis=1), strict=True):
            if column["categories"]:
                block[...] = block == np.arange(width(column), dtype=np.float32)
        return x

    def _codes(self, name: str, categories: list[Any]) -> Array:
        codes, labels = self.labels(name, as_text=isinstance(categories[0], str))
        index = {category: code for code, category in enumerate(categories)}
        for code, label in enumerate(labels):
            if label not in index:
                where = self.cell(name, int(np.argmax(codes == code)))
                raise InputError(f"{where} is {label!r}, which training never saw. It saw {listed(categories)}")
        return np.array([*map(index.get, labels), np.nan])[np.nan_to_num(codes, nan=-1).astype(np.intp)]

    def _not_a_number(self, name: str, word: str) -> InputError:
        everything = Table(*self.sheets)
        row = next(row for row, text in enumerate(self._read("texts", name)) if tidy(text) == word)
        problem = f"{everything.cell(name, row)} is {word[:60]!r}"
        if DATE.fullmatch(word):
            problem += ", a date or time. Turn it into numbers such as the year and month"
        elif re.fullmatch(r"[-+−]?[\d\s.,'\u2019]*\d([eE][-+]?\d+)?", word):
            problem += ". Say how numbers are written, with data.decimal=comma (1,5) or data.thousands=true (1,500)"
        else:
            problem += ", not a number. Write plain numbers, with an empty cell for a missing one"
        return InputError(f"{problem}; or list the column in data.exclude, or in data.categorical if it holds labels")


def width(column: Column) -> int:
    return len(column["categories"] or [None])


def find(sheet: Sheet, name: str) -> list[int]:
    """The positions of the columns called `name`: exactly, or else but for letter case, spaces and underscores."""
    if found := [index for index, known in enumerate(sheet.names) if known == name]:
        return found
    if len(found := [index for index, known in enumerate(sheet.names) if _plain(known) == _plain(name)]) == 1:
        return found
    nearest = "".join(f"Did you mean {near!r}? " for near in difflib.get_close_matches(name, sheet.names, n=1))
    raise InputError(
        f"there is no column {name!r} in {sheet.origin}. {nearest}The columns are {listed(sheet.names, 40)}"
    )


def _plain(name: str) -> str:
    return re.sub(r"[\s_]+", "", tidy(name)).casefold()
