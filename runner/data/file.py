"""A user's own table: which columns are features, which is the target, and what the task is."""

import contextlib
import os
from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass, fields
from typing import Any, Literal

import numpy as np

from runner.data.base import Raw, Source
from runner.data.encoding import Encoding
from runner.data.formats import open_file
from runner.data.sheets import Dialect, Sheet, listed, require_memory
from runner.data.table import Column, Table, find, width
from runner.settings import Array, InputError, SettingError

FEW = 20  # so many distinct values can be classes, and are never an identifier
Name = str | int  # Hydra reads data.target=2020 as a number


@dataclass(frozen=True, kw_only=True)
class File(Source, Dialect):
    """A CSV, TSV, Parquet or NPZ file. conf/data/file.yaml explains each field."""

    path: str | None = None
    target: Name | None = None
    test_path: str | None = None
    task: Literal["classification", "regression"] | None = None
    exclude: tuple[Name, ...] = ()
    categorical: tuple[Name, ...] = ()
    missing: Literal["refuse", "drop", "fill"] = "refuse"
    stratify: bool = True
    group: Name | None = None
    order_by: Name | None = None
    rules: Literal[1, 2] = 2

    def check(self) -> None:
        super().check()
        if not self.path:
            raise SettingError("path", self.path, "a CSV, TSV, Parquet or NPZ file, as in data.path=sales.csv")
        if self.task and self.target is None:
            raise SettingError("task", self.task, "null unless data.target is set")

    def files(self) -> list[str]:
        return [os.path.expanduser(path) for path in (self.path, self.test_path) if path]  # noqa: PTH111

    def reading(self) -> Hashable:
        return self if self.rules == 1 and self.missing == "fill" else super().reading()

    def read(self) -> Raw:
        with contextlib.ExitStack() as stack:
            paths, exclude = filter(None, (self.path, self.test_path)), [str(name) for name in self.exclude]
            return self._read(Table(*(stack.enter_context(open_file(path, self, exclude)) for path in paths)))

    def _read(self, table: Table) -> Raw:
        sheet, rows = table.sheets[0], len(table.kept)
        features, target, left_out = self._roles(sheet)
        require_memory(table.origin, rows, len(features))
        declared = _named(sheet, "categorical", self.categorical)
        if self.missing != "refuse":
            _drop_incomplete(table, [*target, *features] if self.missing == "drop" else target)
        test_rows = int((table.kept >= sheet.rows).sum())
        if self.test_path and not test_rows:
            raise InputError(f"every row of {self.test_path} has a missing value")

        notes = [
            f"skipped {each.title_rows} row(s) above the data in {each.origin}"
            for each in table.sheets
            if each.title_rows
        ]
        if dropped := rows - len(table.kept):
            notes.append(f"dropped {dropped:,} of {rows:,} rows for missing values")
        y, classes = self._target(table, target[0], target[0] in declared) if target else (None, None)
        train = np.sort(self.split(len(table.kept), test_rows)[0])
        fitted = (self._column(table, name, name in declared, train, notes) for name in features)
        x, columns = table.encode(fitted, len(features))

        categorical = [f"{column['name']!r} ({width(column)})" for column in columns if column["categories"]]
        facts = {
            "target": listed(target) + (f", with the classes {listed(classes)}" if classes else ""),
            "numbers": listed([column["name"] for column in columns if not column["categories"]]),
            "categorical": ", ".join(categorical),
            "left out": listed(left_out),
        }
        dialect = {field.name: getattr(self, field.name) for field in fields(Dialect)}
        encoding = Encoding(features=x.shape[1], classes=classes, columns=columns, dialect=dialect)
        return Raw(x, y, encoding, test_rows, (*(f"{key}: {fact}" for key, fact in facts.items() if fact), *notes))

    def _roles(self, sheet: Sheet) -> tuple[list[str], list[str], list[str]]:
        """The names of the features, the target (one or none) and the columns left out."""
        target = _named(sheet, "target", () if self.target is None else (self.target,))
        left_out = _named(sheet, "exclude", self.exclude)
        if target and target[0] in left_out:
            raise InputError(f"data.target and data.exclude both name {target[0]!r}")
        used = [name for name in sheet.names if name and name not in left_out]
        for name in [name for name, count in Counter(used).items() if count > 1]:
            raise InputError(f"{sheet.origin} has several columns called {name!r}: rename them, or set data.exclude")
        features = [name for name in used if name not in target]
        if not features:
            raise InputError(f"{sheet.origin} has no columns left to learn from")
        return features, target, left_out + [f"unnamed column {n}" for n, name in enumerate(sheet.names, 1) if not name]

    def _target(self, table: Table, name: str, declared: bool) -> tuple[Array, list[Any] | None]:
        task = self.task or ("classification" if declared else None)
        if task == "classification" or (task is None and (table.is_text(name) or _are_classes(table.numbers(name)))):
            y, classes = table.labels(name)
        else:
            y, classes = table.numbers(name), None
        table.refuse_missing(name, y)
        if y.min() == y.max():
            only = f"one class, {classes[0]!r}" if classes else f"one value, {y[0]:g}"
            raise InputError(f"the target {name!r} has only {only}, so there is nothing to learn")
        if classes and task is None and _identifies(len(classes), len(y)):
            raise InputError(
                f"the target {name!r} has {len(classes):,} labels in {len(y):,} rows, like an identifier. "
                "Check data.target, or set data.task=classification if these are the classes"
            )
        return y, classes

    def _column(self, table: Table, name: str, declared: bool, train: Array, notes: list[str]) -> Column:
        values, categories = table.labels(name) if declared or table.is_text(name) else (table.numbers(name), None)
        known = ~np.isnan(values)
        if not known.any():
            raise InputError(f"column {name!r} of {table.origin} has no values to train on: list it in data.exclude")
        if categories and not declared and _identifies(len(categories), len(values)):
            raise InputError(
                f"column {name!r} of {table.origin} has {len(categories):,} different texts in {len(values):,} rows, "
                "like an identifier. List it in data.exclude, or in data.categorical if these are categories"
            )
        column = Column(name=name, categories=categories, offset=0.0, fill=None)
        if self.missing == "fill":
            column["fill"] = -1.0 if categories else float(np.nanmedian(values[train])) if self.rules == 1 else np.nan
            if not known.all():
                notes.append(f"filled {(~known).sum():,} missing value(s) in {name!r}")
        if not categories:
            low, high = float(np.nanmin(values)), float(np.nanmax(values))
            if self.standardize and not self.binarize and abs(low) > 100 * (high - low):
                column["offset"] = low
            if high - low == len(values) - 1 > FEW and (np.diff(values) == 1).all():
                notes.append(f"{name!r} counts the rows: if it is an identifier, list it in data.exclude")
        return column


def _named(sheet: Sheet, key: str, names: tuple[Name, ...]) -> list[str]:
    """The names that the setting `key` holds, as the file spells them."""
    try:
        return [sheet.names[find(sheet, str(name))[0]] for name in names]
    except InputError as error:
        advice = "If these are not its column names, set data.delimiter, data.skip_rows or data.header"
        raise InputError(f"data.{key}: {error}. {advice}") from None


def _drop_incomplete(table: Table, names: list[str]) -> None:
    complete = np.ones(len(table.kept), bool)
    for name in names:
        values, words = table.scan(name)
        known = ~np.isnan(table.labels(name, as_text=True)[0] if words else values)
        complete &= known
        if not complete.any():
            raise InputError(f"no row of {table.origin} is complete: column {name!r} lacks {(~known).sum():,} values")
    table.keep(complete)


def _are_classes(values: Array) -> bool:
    distinct = np.unique(values)
    return len(distinct) <= min(FEW, len(values) / 2) and bool((distinct == distinct.round()).all())


def _identifies(distinct: int, rows: int) -> bool:
    return distinct == rows or distinct > max(FEW, rows / 2)
