"""New rows, read by the columns that training chose. What training never saw is counted, not refused."""

import contextlib
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from runner.data.messages import Faults, filled, listed
from runner.data.options import Dialect
from runner.data.schema import Column, Schema
from runner.data.tables.cells import Cells, folded
from runner.data.tables.columns import Feature, assemble, recoded
from runner.data.tables.formats import open_file
from runner.data.tables.sheets import Sheet, from_rows
from runner.data.tables.times import part
from runner.settings import Array, InputError


def read_rows(rows: Any, schema: Schema) -> tuple[Array, list[str]]:
    """Raw values, with NaN for a gap among numbers, and notes on what was missing or new."""
    if not isinstance(rows, str | os.PathLike):
        columns = schema.columns or []
        sheet = from_rows(rows, list(dict.fromkeys(column["name"] for column in columns)))
        return _read(replace(sheet, dialect=Dialect(replace=_dialect(schema).replace)), columns)
    with _opened(rows, schema) as sheet:
        return _read(sheet, schema.columns) if schema.columns else (_pixels(sheet, schema.features), [])


def read_texts(path: os.PathLike[str], names: Sequence[str], schema: Schema) -> dict[str, list[str]]:
    """Any columns of a file as text, under the file's own names, row for row with `read_rows`."""
    with _opened(path, schema) as sheet:
        texts = {sheet.find(name): Cells([sheet], name).texts for name in names}
        return {name: [distinct[code] for code in index] for name, (index, distinct) in texts.items()}


def _dialect(schema: Schema) -> Dialect:
    return Dialect(**schema.dialect or {})


@contextlib.contextmanager
def _opened(path: str | os.PathLike[str], schema: Schema) -> Iterator[Sheet]:
    with open_file(os.fspath(path), _dialect(schema), [column["name"] for column in schema.columns or ()]) as sheet:
        if (names := schema.unnamed) and sheet.names[0] == "column1" and len(sheet.names) <= len(names):
            if len(sheet.names) < len(names):
                raise InputError(f"{sheet.origin} needs training's {len(names)} columns, with or without the target")
            sheet = replace(sheet, names=names)
        yield sheet


def _read(sheet: Sheet, columns: list[Column]) -> tuple[Array, list[str]]:
    notes, gaps = list(sheet.notes), {}
    features, cells, faults = [], None, Faults(sheet.faults)
    for column in columns:
        with faults.gathered():
            if cells is None or cells.name != column["name"]:  # a time gives several features in a row
                cells = Cells([sheet], column["name"], known=column.get("spelling"))
            if column["categories"]:
                values, gaps[cells.name] = _codes(cells, column, notes)
            else:
                values = _numbers(cells, column) - column["offset"]
                gaps[cells.name] = int(np.isnan(values).sum())
            features.append(Feature(column, values.astype(np.float32)))
    faults.refuse()
    return assemble(sheet.origin, features), notes + filled(gaps)


def _pixels(sheet: Sheet, count: int) -> Array:
    """Every column, or else those numbered alike, such as pixel1, pixel2, ... beside an id or a label."""
    names = list(filter(None, sheet.names))
    numbered = [name for name in names if name[-1].isdigit()]
    if count not in (len(names), len(numbered)):
        raise InputError(f"{sheet.origin} needs a column for each of {count} pixels, and has {len(names):,} columns")
    x = np.empty((sheet.rows, count), np.float32)
    for index, name in enumerate(names if len(names) == count else numbered):
        cells = Cells([sheet], name)
        x[:, index] = cells.finite()
        if len(gaps := np.flatnonzero(np.isnan(x[:, index]))):
            raise InputError(f"{cells.cell(gaps[0])} is not a number")
    return x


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


def _codes(cells: Cells, column: Column, notes: list[str]) -> tuple[Array, int]:
    """Indices into the column's categories, with NaN for none of them, and the number of empty cells."""
    categories = column["categories"] or []
    if not isinstance(categories[0], str):
        codes, labels = cells.number_labels()
    else:
        codes, labels = cells.text_labels(as_written=True)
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
