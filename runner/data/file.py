"""A user's own table as a source. `runner.data.tables` reads it."""

import os
from collections.abc import Hashable
from dataclasses import dataclass

from runner.data.base import Source
from runner.data.encoding import Encoding
from runner.data.options import TableOptions
from runner.data.raw import Raw


@dataclass(frozen=True, kw_only=True)
class File(Source, TableOptions):
    """A CSV, TSV, Excel, ARFF, LIBSVM, Parquet or NPZ file. conf/data/file.yaml explains each field."""

    stratify: bool = True

    def files(self) -> list[str]:
        return [os.path.expanduser(path) for path in (self.path, self.test_path) if path]  # noqa: PTH111

    def reading(self) -> Hashable:
        depends_on_split = self.missing == "fill" and self.rules == 1
        return self if depends_on_split else super().reading()

    def read(self) -> Raw:
        from runner.data.tables.earlier_reader import FirstReader
        from runner.data.tables.reader import Reader

        table = (FirstReader if self.rules == 1 else Reader).read(self, splitter=self)
        encoding = Encoding(**vars(table.schema), classes=table.classes)
        return Raw(table.x, table.y, encoding, table.test_rows, table.notes, table.groups, table.times, table.warnings)
