"""Compressed files. One that unpacks to more than can be used is refused before it fills a disk or the memory."""

import bz2
import gzip
import lzma
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any, cast

from runner.settings import InputError

MAX_RATIO, ALWAYS_FINE = 100, 1 << 28  # real tables pack by a factor of 3 to 50
UNPACKERS: dict[str, Callable[[IO[bytes]], Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}


def unpacked(path: Path, raw: IO[bytes]) -> IO[bytes]:
    """The content of `raw`, which is `path` opened."""
    unpack = UNPACKERS.get(path.suffix.lower())
    return cast(IO[bytes], unpack(raw)) if unpack else raw


def check_packed(path: Path) -> None:
    """A stream does not record its true size, and so is unpacked to nowhere. A zip, as workbooks are, does."""
    if path.suffix.lower() in UNPACKERS:
        with path.open("rb") as raw, unpacked(path, raw) as file:
            while file.read(1 << 22):
                _check(path, file.tell(), raw.tell())
    elif zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            _check(path, sum(member.file_size for member in archive.infolist()), path.stat().st_size)


def _check(path: Path, size: int, packed_size: int) -> None:
    if size > max(ALWAYS_FINE, MAX_RATIO * packed_size):
        raise InputError(
            f"{path} unpacks to over {ALWAYS_FINE >> 20} MB and over {MAX_RATIO} times its size, which is the limit. "
            "If it is what it should be, save it unpacked"
        )
