"""Opening a file of any format as a sheet."""

import contextlib
import csv
import errno
import gzip
import math
import re
import tempfile
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import arff
import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from python_calamine import CalamineError

from runner.data.messages import Faults, listed
from runner.data.options import Dialect
from runner.data.tables.delimited import read_delimited, undecodable
from runner.data.tables.sheets import HEAD_ROWS, Sheet, from_columns, header, require_memory
from runner.data.unpacking import check_packed
from runner.settings import InputError

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
UNREAD = (".json", ".jsonl", ".npy", ".pkl", ".pickle", ".zip", ".feather")
NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
DAMAGE = (OSError, EOFError, zlib.error, zipfile.BadZipFile, csv.Error)
DAMAGE_BY_LIBRARY = (duckdb.Error, pa.ArrowException, CalamineError, arff.ArffException)


@contextlib.contextmanager
def open_file(name: str, dialect: Dialect, exclude: Sequence[str] = ()) -> Iterator[Sheet]:
    """The file at the path `name`, in the format that its suffix gives. Anything unknown is taken for text."""
    path = Path(name).expanduser()
    suffix = path.suffix.lower()
    if not path.is_file():
        raise InputError(f"there is no file at {name}")
    if suffix in UNREAD:
        raise InputError(f"{name}: {suffix} files are not read. Save the table as CSV, Excel, Parquet or NPZ")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        try:
            if suffix != ".npz":  # whose arrays state their shapes
                check_packed(path)
            if suffix == ".npz":
                yield _npz(name, path, exclude)
            elif suffix in (".parquet", ".pq"):
                yield _parquet(name, path, dialect)
            elif suffix in WORKBOOKS:
                yield _workbook(name, path, dialect)
            elif suffix == ".arff":
                yield _arff(name, path, dialect)
            elif _is_libsvm(path):
                yield _libsvm(name, path)
            else:
                yield read_delimited(name, path, dialect, Path(scratch), len(exclude))
        except RuntimeError as error:
            if str(error) == "Query interrupted":  # how DuckDB reports Ctrl-C
                raise KeyboardInterrupt from None
            raise
        except UnicodeError:
            Faults([undecodable(name, dialect, "cp1252" if suffix == ".arff" else "utf-16")]).refuse(dialect)
        except DAMAGE + DAMAGE_BY_LIBRARY as error:
            reason = re.split(r"\n\s*\n|\nPossible|\nThe search space", str(error))[0][:500]
            if isinstance(error, duckdb.IOException) or getattr(error, "errno", None) in NO_ROOM:  # both are scratch's
                raise OSError(
                    f"the disk of {tempfile.gettempdir()} has no room for a working copy of {name} ({reason}): "
                    "free some space, or set TMPDIR to a folder on another disk"
                ) from None
            raise InputError(f"cannot read {name}, which may be damaged or cut off: {reason}") from None


def _parquet(name: str, path: Path, dialect: Dialect) -> Sheet:
    file = pq.ParquetFile(pa.OSFile(str(path)))
    names = [re.sub(r"__index_level_\d+__", "", name) for name in file.schema_arrow.names]
    return Sheet(name, names, file.metadata.num_rows, file.reader.read_column, dialect)


def _workbook(name: str, path: Path, dialect: Dialect) -> Sheet:
    """The sheet that the dialect names, or else the longest."""
    options = {"header": None, "dtype": object, "na_filter": False, "skiprows": dialect.skip_rows}
    book = pd.read_excel(path, sheet_name=None, engine="calamine", **options)
    chosen = max(book, key=lambda title: len(book[title])) if dialect.sheet is None else str(dialect.sheet)
    if chosen not in book:
        raise InputError(f"data.sheet: there is no sheet {chosen!r} in {name}. The sheets are {listed(list(book))}")
    cells = book[chosen].where(book[chosen] != "").dropna(how="all").dropna(how="all", axis=1)
    above, names, fault = header(name, cells[:HEAD_ROWS].fillna("").map(str).to_numpy().tolist(), dialect)
    sheet = from_columns(name, cells[above:])
    sheet = replace(sheet, names=names + [""] * (cells.shape[1] - len(names)), faults=[fault] if fault else [])
    if others := [title for title in book if title != chosen and len(book[title])]:
        sheet.notes.append(f"read the sheet {chosen!r} of {name}; data.sheet can name {listed(others)}")
    return replace(sheet, dialect=dialect)


def _arff(name: str, path: Path, dialect: Dialect) -> Sheet:
    text = path.read_text(dialect.encoding).removeprefix("\ufeff")
    # The library knows no dates, which are found in text anyway.
    content = arff.loads(re.sub(r"""(?im)^(@attribute\s+('.*?'|".*?"|\S+)\s+)date\b.*""", r"\1string", text))
    table = pd.DataFrame(content["data"], columns=[name for name, _ in content["attributes"]])
    nominal = {name: "category" for name, kind in content["attributes"] if isinstance(kind, list)}
    return replace(from_columns(name, table.astype(nominal)), dialect=dialect)


def _is_libsvm(path: Path) -> bool:
    """Such files go by any suffix or none, so their first lines tell: `label index:value ...`."""
    with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
        start = file.read(1 << 12)
    return bool(re.match(rb"(#.*\n|[-+.\d]*\s*\n)*[-+.\deE]+[ \t]+(qid:\d+ +)?\d+:[-+.\deE]+(\s+\d+:|\s*\n)", start))


def _libsvm(name: str, path: Path) -> Sheet:
    from sklearn.datasets import load_svmlight_file  # slow to import

    try:
        x, y = load_svmlight_file(str(path), zero_based=True)
    except (ValueError, OverflowError) as error:
        raise InputError(f"cannot read {name} as LIBSVM, `label index:value ...`: {error}") from None
    require_memory(name, *x.shape)
    x = x.tocsc()
    indices = range(0 if x.indptr[1] else 1, x.shape[1])
    names = ["label", *(f"x_{index}" for index in indices)]
    return Sheet(name, names, len(y), lambda n: pa.array(x[:, indices[n - 1]].toarray()[:, 0] if n else y), sparse=True)


def _npz(name: str, path: Path, exclude: Sequence[str]) -> Sheet:
    with zipfile.ZipFile(path) as archive:
        members = {member.removesuffix(".npy"): member for member in archive.namelist()}
        arrays = {}
        for key in [key for key in members if key not in exclude]:
            try:
                with archive.open(members[key]) as file:
                    old = np.lib.format.read_magic(file) == (1, 0)
                    read_header = np.lib.format.read_array_header_1_0 if old else np.lib.format.read_array_header_2_0
                    shape = read_header(file)[0]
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
    excluded = {key: np.zeros(max(lengths)) for key in members if key not in arrays}  # for data.exclude to find
    return from_columns(name, excluded | arrays)
