"""Data that a user's function loads for itself."""

from dataclasses import dataclass

import numpy as np

from runner.data.base import Source
from runner.data.encoding import Encoding
from runner.data.raw import Raw
from runner.data.splits import Rows
from runner.settings import Count, SettingError

MOST_ROWS = 100_000_000


@dataclass(frozen=True, kw_only=True)
class RowNumbers(Source):
    """Only the numbers of `count` rows, split as any others are."""

    count: Count | None = None
    standardize: bool = False

    def check(self) -> None:
        if not 0 < (self.count or 0) <= MOST_ROWS:
            raise SettingError("count", self.count, f"the number of rows in your data, up to {MOST_ROWS:,}")

    def read(self) -> Raw:
        return Raw(np.zeros((self.count or 0, 0), np.float32), None, Encoding(features=0))


@dataclass(frozen=True, kw_only=True)
class NoData(Source):
    standardize: bool = False

    def read(self) -> Raw:
        return Raw(np.zeros((0, 0), np.float32), None, Encoding(features=0))

    def divide(self, *_: object, **__: object) -> Rows:
        return Rows(*np.zeros((3, 0), np.intp))
