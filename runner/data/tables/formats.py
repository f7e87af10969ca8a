"""Opening a file of any format as a sheet."""

import contextlib
import csv
import errno
import io
import lzma
import math
import re
import tempfile
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from python_calamine import CalamineError

from runner.data.messages import Fault
from runner.data.options import Dialect
from runner.data.tables.arff import read_arff
from runner.data.tables.delimited import read_delimited
from runner.data.tables.sheets import Sheet, from_columns, require_memory
from runner.data.tables.workbooks import read_workbook
from runner.data.unpacking import UNPACKERS, check_packed, unpacked
from runner.settings import InputError

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
UNREAD = (".json", ".jsonl", ".npy", ".pkl", ".pickle", ".feather", ".zip", ".7z", ".rar", ".tar", ".tgz", ".zst")
ENCODINGS = "Excel saves CSV for data.encoding=cp1252 in the West, and 'Unicode text' for data.encoding=utf-16"
NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, csv.Error)
DAMAGE_BY_LIBRARY = (pa.ArrowException, CalamineError)


@contextlib.contextmanager
def open_file(name: str, dialect: Dialect, wanted: Sequence[str], exclude: Sequence[str] = ()) -> Iterator[Sheet]:
    """The file at the path `name`, in the format that its suffix gives. Anything unknown is taken for text.

    `wanted` are names by which the header can be told from a title.
    """
    path = Path(name).expanduser()
    suffix = (Path(path.stem) if path.suffix.lower() in UNPACKERS else path).suffix.lower()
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
                yield read_workbook(name, path, dialect, wanted)
            elif suffix == ".arff":
                yield read_arff(name, _text(path, dialect.encoding), dialect)
            elif _is_libsvm(_start(path)):
                yield _libsvm(name, path)
            else:
                yield read_delimited(name, path, dialect, Path(scratch), wanted, len(exclude))
        except UnicodeError:
            raise Fault(f"{name} is not {dialect.encoding} text. {ENCODINGS}", encoding="cp1252") from None
        except DAMAGE + DAMAGE_BY_LIBRARY as error:
            reason = str(error)[:500]
            if getattr(error, "errno", None) in NO_ROOM:
                raise OSError(
                    f"the disk of {tempfile.gettempdir()} has no room for a working copy of {name} ({reason}): "
                    "free some space, or set TMPDIR to a folder on another disk"
                ) from None
            raise InputError(f"cannot read {name}, which may be damaged or cut off: {reason}") from None


def _parquet(name: str, path: Path, dialect: Dialect) -> Sheet:
    file = pq.ParquetFile(pa.OSFile(str(path)))
    names = [re.sub(r"__index_level_\d+__", "", name) for name in file.schema_arrow.names]
    return Sheet(name, names, file.metadata.num_rows, file.reader.read_column, dialect)


def _text(path: Path, encoding: str) -> str:
    with path.open("rb") as raw:
        return io.TextIOWrapper(unpacked(path, raw), encoding).read().removeprefix("\ufeff")


def _start(path: Path) -> bytes:
    with path.open("rb") as raw:
        return unpacked(path, raw).read(1 << 12)


def _is_libsvm(start: bytes) -> bool:
    """Such files go by any suffix or none, so their first lines tell: `label index:value ...`."""
    return bool(re.match(rb"(#.*\n|[-+.\d]*\s*\n)*[-+.\deE]+[ \t]+(qid:\d+ +)?\d+:[-+.\deE]+(\s+\d+:|\s*\n)", start))


def _libsvm(name: str, path: Path) -> Sheet:
    from sklearn.datasets import load_svmlight_file  # slow to import

    try:
        with path.open("rb") as raw:
            x, y = load_svmlight_file(unpacked(path, raw), zero_based=True)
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
