"""A table held in Python. It is read through a Parquet copy, which is also what workers and `resume` read."""

import hashlib
import os
import tempfile
from collections import Counter
from dataclasses import fields
from pathlib import Path
from typing import Any

from runner.data.base import Dataset
from runner.data.file import File
from runner.settings import InputError, suggest


class Frame:
    """A pandas DataFrame or a mapping of arrays, with any of `File`'s settings. The table is copied at once.

    >>> Frame({"x": [[0, 1], [2, 3]], "y": ["a", "b"]}, target="y")
    Frame(2 rows × 3 columns, target='y')
    """

    def __init__(self, table: Any, target: str | int | None = None, **settings: Any) -> None:
        import pyarrow as pa
        import pyarrow.parquet as pq

        from runner.data.tables.sheets import from_columns

        self.settings: dict[str, Any] = settings if target is None else {"target": target, **settings}
        known = {field.name for field in fields(File)} - {"path"}
        if unknown := sorted(settings.keys() - known):
            raise InputError(f"{unknown[0]} is not a setting of Frame. {suggest(unknown[0], known)}")
        file = File(path="frame", **self.settings)
        sheet = from_columns("the frame", table, [file.target, file.group, file.order_by])
        if twins := [name for name, count in Counter(sheet.names).items() if name and count > 1]:
            raise InputError(f"the frame has several columns called {twins[0]!r}: rename them")
        arrow = pa.table([sheet.fetch(position) for position in range(len(sheet.names))], sheet.names)
        sink = pa.BufferOutputStream()
        pq.write_table(arrow.combine_chunks(), sink)
        self._shape, self._content = arrow.shape, sink.getvalue()
        self.file_name = f"frame-{hashlib.sha256(self._content).hexdigest()[:12]}.parquet"
        self._scratch: tempfile.TemporaryDirectory[str] | None = None

    def __repr__(self) -> str:
        settings = "".join(f", {key}={value!r}" for key, value in self.settings.items())
        return f"Frame({self._shape[0]:,} rows × {self._shape[1]:,} columns{settings})"

    def save(self, folder: Path) -> Path:
        """Write a copy, named by its content, for which `File(path=..., **self.settings)` is this data set."""
        path = Path(folder) / self.file_name
        if not self.is_saved(Path(folder)):
            if os.path.lexists(path):
                raise InputError(f"this would overwrite {path}, which is no copy of this frame: move it")
            path.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=folder) as scratch:
                draft = Path(scratch) / self.file_name
                draft.write_bytes(self._content)
                draft.replace(path)
        return path

    def is_saved(self, folder: Path) -> bool:
        path = folder / self.file_name
        return path.is_file() and path.read_bytes() == self._content.to_pybytes()

    def load(self) -> Dataset:
        self._scratch = self._scratch or tempfile.TemporaryDirectory()
        path = str(self.save(Path(self._scratch.name)))
        try:
            return File(path=path, **self.settings).load()
        except InputError as error:
            raise InputError(str(error).replace(path, "the frame")) from None
