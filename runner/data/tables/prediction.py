"""New rows, read by the columns that training chose. What training never saw is counted, not refused."""

import contextlib
import os
import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from runner.data.dialect import Dialect
from runner.data.encoding import Column
from runner.data.messages import Doubts, listed
from runner.data.tables.cells import Cells, folded
from runner.data.tables.columns import Feature, assemble, recoded
from runner.data.tables.formats import open_file
from runner.data.tables.sheets import Sheet, from_rows
from runner.data.tables.times import part
from runner.settings import Array, InputError


def read_rows(rows: Any, columns: list[Column], dialect: Dialect) -> tuple[Array, list[str]]:
    """Raw values, with NaN for a gap among numbers, and notes on what was missing or new."""
    notes: list[str] = []
    features, cells = [], None
    with _opened(rows, columns, dialect) as sheet:
        doubts = Doubts(sheet.doubts)
        for column in columns:
            with doubts.gathered():
                if cells is None or cells.name != column["name"]:  # a time gives several features in a row
                    cells = Cells([sheet], column["name"], known=column.get("spelling"))
                if column["categories"]:
                    values, gaps = _codes(cells, column, dialect, notes)
                else:
                    values = _numbers(cells, column) - column["offset"]
                    gaps = np.isnan(values).sum()
                notes += [f"filled {gaps:,} missing value(s) in {cells.name!r}"] * bool(gaps)
                features.append(Feature(column, values.astype(np.float32)))
        doubts.refuse()
        return assemble(sheet.origin, features), list(dict.fromkeys(notes))


def read_texts(rows: Any, names: Sequence[str], columns: list[Column], dialect: Dialect) -> dict[str, list[str]]:
    with _opened(rows, columns, dialect) as sheet:
        texts = {sheet.find(name): Cells([sheet], name).texts for name in names}
        return {name: [distinct[code] for code in index] for name, (index, distinct) in texts.items()}


@contextlib.contextmanager
def _opened(rows: Any, columns: list[Column], dialect: Dialect) -> Iterator[Sheet]:
    if isinstance(rows, str | os.PathLike):
        with open_file(os.fspath(rows), dialect) as sheet:
            yield sheet
    else:
        yield from_rows(rows, list(dict.fromkeys(column["name"] for column in columns)))


def _numbers(cells: Cells, column: Column) -> Array:
    if "part" in column:
        if cells.times is None and (cells.words or not np.isnan(cells.numbers).all()):
            raise InputError(f"{cells.where} must hold dates or times, as in training, not {listed(cells.texts[1], 3)}")
        return cells.numbers if cells.times is None else part(cells.times, column["part"])
    for word in cells.words:
        if re.search(r"\d", word) or len(cells.words) > 3:
            raise InputError(f"{cells.cell_with(word)}, not a number")
    if (unit := cells.spelling.get("unit")) and unit != cells.known.get("unit"):
        raise InputError(f"{cells.where} is in {unit!r}, which it was not in training")
    return cells.finite()


def _codes(cells: Cells, column: Column, dialect: Dialect, notes: list[str]) -> tuple[Array, int]:
    """Indices into the column's categories, with NaN for none of them, and the number of empty cells."""
    categories = column["categories"] or []
    as_text = isinstance(categories[0], str)
    codes, labels = cells.labels(as_written=True, as_text=as_text)
    if as_text and dialect.rules > 1:
        exact, spelled = set(categories), {folded(category): category for category in categories}
        labels = [label if label in exact else spelled.get(folded(label), label) for label in labels]
    values = recoded(codes, labels, categories)
    if len(new := codes[np.isnan(values) & ~np.isnan(codes)]):
        seen = "saw too seldom or never" if column.get("pooled") else "never saw"
        notes.append(
            f"{len(new):,} row(s) have a {cells.name!r} that training {seen}, and were predicted without it: "
            + listed([labels[int(code)] for code in np.unique(new)], 4)
        )
    return values, int(np.isnan(codes).sum())
