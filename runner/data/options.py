"""The settings of a user's table. conf/data/file.yaml explains each field."""

from dataclasses import dataclass
from typing import Literal

from runner.settings import Count, SettingError, Settings, Whole

Name = str | int  # Hydra reads data.target=2020 as a number
Cell = str | int | float


def is_set(name: Name | None) -> bool:
    """Whether a setting names a column, which may be called 0."""
    return name is not None and name is not False


@dataclass(frozen=True, kw_only=True)
class Dialect(Settings):
    """How a table is written. None means: find it from the file, and refuse to guess."""

    encoding: str = "utf-8"
    delimiter: Literal["comma", "semicolon", "tab", "pipe", "space"] | None = None
    decimal: Literal["point", "comma"] | None = None
    thousands: bool | None = None
    day_first: bool | None = None
    header: bool | None = None
    skip_rows: Whole | None = None
    skip_footer: Whole | None = None
    skip_ragged: bool = False
    sheet: Name | None = None
    replace: tuple[tuple[Cell, Cell | None], ...] = ()

    def check(self) -> None:
        try:
            "".encode(self.encoding)
        except LookupError:
            raise SettingError("encoding", self.encoding, "a text encoding such as utf-8, cp1252 or utf-16") from None


@dataclass(frozen=True, kw_only=True)
class TableOptions(Dialect):
    """Where a table is, and what its columns are for."""

    path: str | None = None
    target: Name | None = None
    test_path: str | None = None
    task: Literal["classification", "regression"] | None = None
    exclude: tuple[Name, ...] = ()
    categorical: tuple[Name, ...] = ()
    max_categories: Count = 100
    missing: Literal["refuse", "drop", "fill"] = "fill"
    repeats: Literal["drop", "keep"] | None = None
    group: Name | Literal[False] | None = None
    order_by: Name | Literal[False] | None = None
    binarize: bool = False
    standardize: bool = True

    def check(self) -> None:
        super().check()
        if not self.path:
            raise SettingError("path", self.path, "a CSV, Excel, Parquet or other table, as in data.path=sales.csv")
        if self.task and self.target is None:
            raise SettingError("task", self.task, "null unless data.target is set")
        if is_set(self.group) and is_set(self.order_by):
            raise SettingError("group", self.group, "null with data.order_by, since a cut in time may cut a group")
