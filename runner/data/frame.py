"""A table held in Python. It is read through a Parquet copy, which is also what workers and `resume` read."""

import hashlib
import tempfile
from collections import Counter
from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np

from runner.data.base import Dataset
from runner.data.file import File
from runner.settings import InputError, suggest


class Frame:
    """A pandas DataFrame or a mapping of arrays, with any of `File`'s settings. The table is copied at once.

    >>> Frame({"x": np.eye(30), "y": np.arange(30) % 2}, target="y")
    Frame(30 rows × 31 columns, target='y')
    """

    def __init__(self, table: Any, target: str | int | None = None, **settings: Any) -> None:
        import pyarrow as pa
        import pyarrow.parquet as pq

        self.settings: dict[str, Any] = settings if target is None else {"target": target, **settings}
        known = {field.name for field in fields(File)} - {"path"}
        for key in settings.keys() - known:
            raise InputError(f"{key} is not a setting of Frame. {suggest(key, known)}")
        file = File(path="frame", **self.settings)
        columns = _columns(table, [file.target, file.group, file.order_by])
        arrow, sink = pa.table({name: _arrow(column) for name, column in columns.items()}), pa.BufferOutputStream()
        pq.write_table(arrow.combine_chunks(), sink)
        self._shape, self._content = arrow.shape, sink.getvalue()
        self._name = f"frame-{hashlib.sha256(self._content).hexdigest()[:12]}.parquet"
        self._scratch: tempfile.TemporaryDirectory[str] | None = None

    def __repr__(self) -> str:
        settings = "".join(f", {key}={value!r}" for key, value in self.settings.items())
        return f"Frame({self._shape[0]:,} rows × {self._shape[1]:,} columns{settings})"

    def save(self, folder: Path) -> Path:
        """Write a copy, named by its content, for which `File(path=..., **self.settings)` is this data set."""
        path = Path(folder) / self._name
        if not path.is_file() or path.stat().st_size != len(self._content):
            path.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=folder) as scratch:
                draft = Path(scratch) / self._name
                draft.write_bytes(self._content)
                draft.replace(path)
        return path

    def load(self) -> Dataset:
        self._scratch = self._scratch or tempfile.TemporaryDirectory()
        path = str(self.save(Path(self._scratch.name)))
        try:
            return File(path=path, **self.settings).load()
        except InputError as error:
            raise InputError(str(error).replace(path, "the frame")) from None


def _columns(table: Any, wanted: list[Any]) -> dict[str, Any]:
    """The table's columns by name. A level of its index counts only if it is `wanted`."""
    import pandas as pd

    if isinstance(table, pd.DataFrame):
        levels = [name for name in table.index.names if name is not None and name in wanted and name not in table]
        named = [*table.items(), *((name, table.index.get_level_values(name)) for name in levels)]
    elif isinstance(table, Mapping):
        named = []
        for key, values in table.items():
            array = values if hasattr(values, "iloc") and values.ndim == 1 else np.asarray(values, _dtype(values))
            if not array.ndim or not array.size:
                raise InputError(f"{key!r} must hold a value for each row, got {values!r}")
            flat = [array] if array.ndim == 1 else array.reshape(len(array), -1).T
            named += [(key if len(flat) == 1 else f"{key}_{index}", column) for index, column in enumerate(flat)]
    else:
        raise InputError(f"Frame takes a pandas DataFrame or a mapping of arrays, got a {type(table).__name__}")
    names = ["_".join(filter(None, map(str, name))) if isinstance(name, tuple) else str(name) for name, _ in named]
    for name in [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"the frame has several columns called {name!r}: rename them")
    if len(lengths := {len(column) for _, column in named}) != 1 or 0 in lengths:
        raise InputError(f"the frame needs columns of one length, and some rows, but has the lengths {sorted(lengths)}")
    return {name: pd.Series(column) for name, (_, column) in zip(names, named, strict=True)}


def _dtype(values: Any) -> Any:
    return None if hasattr(values, "dtype") else object


def _arrow(column: Any) -> Any:
    """A pandas Series as numbers, times or text. Categories stay marked as such."""
    import pandas as pd
    import pyarrow as pa

    if isinstance(column.dtype, pd.SparseDtype):
        column = column.sparse.to_dense()
    if column.dtype == "category":
        return _arrow(column.astype(object)).cast(pa.string()).dictionary_encode()
    column = column.infer_objects()
    if column.dtype.kind == "m":
        column = column.dt.total_seconds()
    if column.dtype == np.float16:
        column = column.astype(np.float32)
    return pa.array(column if column.dtype.kind in "biufM" else column.astype("string"), from_pandas=True)
