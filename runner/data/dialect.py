"""The settings that say how a table is written."""

from dataclasses import dataclass
from typing import Literal

from runner.settings import SettingError, Settings, Whole

Name = str | int  # Hydra reads data.target=2020 as a number


@dataclass(frozen=True, kw_only=True)
class Dialect(Settings):
    """None means: find it from the file, and refuse to guess. conf/data/file.yaml explains each field."""

    encoding: str = "utf-8"
    delimiter: Literal["comma", "semicolon", "tab", "pipe", "space"] | None = None
    decimal: Literal["point", "comma"] | None = None
    thousands: bool | None = None
    day_first: bool | None = None
    header: bool | None = None
    skip_rows: Whole | None = None
    sheet: Name | None = None
    rules: Literal[1, 2] = 2

    def check(self) -> None:
        try:
            "".encode(self.encoding)
        except LookupError:
            raise SettingError("encoding", self.encoding, "a text encoding such as utf-8, cp1252 or utf-16") from None
