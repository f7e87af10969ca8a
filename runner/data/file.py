"""A user's own table, as settings. `runner.data.tables` reads it."""

import os
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Literal

from runner.data.base import Source
from runner.data.dialect import Dialect, Name
from runner.data.raw import Raw
from runner.settings import Count, SettingError


@dataclass(frozen=True, kw_only=True)
class File(Source, Dialect):
    """A CSV, TSV, Excel, ARFF, LIBSVM, Parquet or NPZ file. conf/data/file.yaml explains each field."""

    path: str | None = None
    target: Name | None = None
    test_path: str | None = None
    task: Literal["classification", "regression"] | None = None
    exclude: tuple[Name, ...] = ()
    categorical: tuple[Name, ...] = ()
    max_categories: Count = 100
    missing: Literal["refuse", "drop", "fill"] = "fill"
    stratify: bool = True
    group: Name | None = None
    order_by: Name | None = None

    def check(self) -> None:
        super().check()
        if not self.path:
            raise SettingError("path", self.path, "a CSV, Excel, Parquet or other table, as in data.path=sales.csv")
        if self.task and self.target is None:
            raise SettingError("task", self.task, "null unless data.target is set")
        if self.group is not None and self.order_by is not None:
            raise SettingError("group", self.group, "null with data.order_by, since a cut in time may cut a group")

    def files(self) -> list[str]:
        return [os.path.expanduser(path) for path in (self.path, self.test_path) if path]  # noqa: PTH111

    def reading(self) -> Hashable:
        return self if self.rules == 1 and self.missing == "fill" else super().reading()

    def read(self) -> Raw:
        from runner.data.tables.reader import read_file

        return read_file(self)
