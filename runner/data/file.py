"""A user's own table as a source. `runner.data.reader` reads it."""

import os
from dataclasses import dataclass

from runner.data.base import Source
from runner.data.options import TableOptions
from runner.data.raw import Raw


@dataclass(frozen=True, kw_only=True)
class File(Source, TableOptions):
    """A CSV, TSV, Excel, ARFF, LIBSVM, Parquet or NPZ file. conf/data/file.yaml explains each field."""

    stratify: bool = True

    def files(self) -> list[str]:
        return [os.path.expanduser(path) for path in (self.path, self.test_path) if path]  # noqa: PTH111

    def read(self) -> Raw:
        from runner.data.reader import read_table

        return read_table(self)
