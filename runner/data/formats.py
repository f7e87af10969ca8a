"""Opening CSV, Parquet and NPZ files, and rows held in Python."""

import contextlib
import itertools
import math
import os
import re
import tempfile
import zipfile
import zlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from runner.data.delimited import Delimited
from runner.data.sheets import Arrays, Dialect, Parquet, Sheet, listed, require_memory
from runner.settings import Array, InputError

DUCKDB = """
    SET autoinstall_known_extensions = false; SET autoload_known_extensions = false;
    SET enable_progress_bar = false; SET parquet_metadata_cache = true;
    -- Left at its default, each of these holds the whole file in memory.
    SET threads = 1; SET read_ahead_depth = 0; SET enable_external_file_cache = false;
"""


@contextlib.contextmanager
def open_file(name: str, dialect: Dialect, exclude: Sequence[str] = ()) -> Iterator[Sheet]:
    """The file at the path `name`, in the format that its suffix gives. Anything unknown is taken for text."""
    import duckdb  # slow to import, and the other sources do without it

    path = Path(name).expanduser()
    suffix = path.suffix.lower()
    if not path.is_file():
        raise InputError(f"there is no file at {name}")
    if suffix in (".xls", ".xlsx", ".ods", ".json", ".jsonl", ".npy", ".pkl", ".pickle", ".zip", ".feather"):
        raise InputError(f"{name}: {suffix} files are not read. Save the table as CSV, TSV, Parquet or NPZ")
    with tempfile.TemporaryDirectory() as scratch, duckdb.connect(config={"temp_directory": scratch}) as db:
        db.execute(DUCKDB)
        try:
            if suffix == ".npz":
                yield _npz(name, path, exclude)
            elif suffix in (".parquet", ".pq"):
                yield Parquet(name, db, path, dialect)
            else:
                yield Delimited(name, db, path, dialect, Path(scratch), len(exclude))
        except RuntimeError as error:
            if str(error) == "Query interrupted":  # how DuckDB reports Ctrl-C
                raise KeyboardInterrupt from None
            raise
        except UnicodeError:
            raise InputError(
                f"{name} is not {dialect.encoding} text. Set data.encoding: Excel on Windows saves cp1252, "
                "or utf-16 as 'Unicode text'"
            ) from None
        except (duckdb.Error, OSError, EOFError, zlib.error, zipfile.BadZipFile) as error:
            reason = re.split(r"\n\s*\n|\nPossible|\nThe search space", str(error))[0][:500]
            raise InputError(f"cannot read {name}, which may be damaged or cut off: {reason}") from None


def open_rows(rows: Any, names: Sequence[str], dialect: Dialect) -> contextlib.AbstractContextManager[Sheet]:
    """Rows to predict from: a file's path, or the rows themselves."""
    if isinstance(rows, str | os.PathLike):
        return open_file(os.fspath(rows), dialect)
    return contextlib.nullcontext(_in_memory(rows, names))


def _in_memory(rows: Any, names: Sequence[str]) -> Sheet:
    """A list of dicts, a dict of columns, a DataFrame, an array whose columns are `names`, or one row of these."""
    if isinstance(rows, Sequence) and rows and all(isinstance(row, Mapping) for row in rows):
        rows = {key: [row.get(key) for row in rows] for key in dict.fromkeys(itertools.chain(*rows))}
    if hasattr(rows, "items"):
        return Arrays("the rows given", [(name, _array(column, 1)) for name, column in rows.items()])
    array = _array(rows, 2)
    if math.prod(array.shape[1:]) != len(names):
        raise InputError(f"expected rows of {len(names)} values ({listed(names)}), got the shape {array.shape}")
    return Arrays("the rows given", list(zip(names, array.reshape(-1, len(names)).T, strict=True)))


def _array(values: Any, dimensions: int) -> Array:
    return np.array(values, None if hasattr(values, "dtype") else object, copy=None, ndmin=dimensions)


def _npz(name: str, path: Path, exclude: Sequence[str]) -> Sheet:
    """An array of one value a row is a column. A wider one, x, gives the columns x_0, x_1, ..."""
    with zipfile.ZipFile(path) as archive:
        members = {member.removesuffix(".npy"): member for member in archive.namelist()}
        arrays = {}
        for key in [key for key in members if key not in exclude]:
            try:
                with archive.open(members[key]) as file:
                    old = np.lib.format.read_magic(file) == (1, 0)
                    shape = (np.lib.format.read_array_header_1_0 if old else np.lib.format.read_array_header_2_0)(file)[
                        0
                    ]
                    require_memory(name, math.prod(shape[:1]), math.prod(shape[1:]))
                    file.seek(0)
                    arrays[key] = np.atleast_1d(np.lib.format.read_array(file, allow_pickle=False))
            except InputError:
                raise
            except ValueError as error:
                raise InputError(
                    f"{name}: {key!r} is not an array of numbers or strings, and a pickle is never loaded ({error})"
                ) from None
    if len(lengths := {len(array) for array in arrays.values()}) != 1 or 0 in lengths:
        shapes = {key: array.shape for key, array in arrays.items()}
        raise InputError(f"{name} needs arrays of one length, but holds {shapes}. data.exclude leaves arrays out")
    columns = [(key, np.zeros(max(lengths))) for key in members if key not in arrays]  # for data.exclude to find
    for key, array in arrays.items():
        flat = array.reshape(len(array), -1).T
        columns += [(key if len(flat) == 1 else f"{key}_{index}", column) for index, column in enumerate(flat)]
    return Arrays(name, columns)
