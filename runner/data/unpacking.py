"""Refuses a packed file that unpacks to more than can be used, before it fills a disk or the memory."""

import gzip
import zipfile
from pathlib import Path

from runner.settings import InputError

MAX_RATIO, ALWAYS_FINE = 100, 1 << 28  # real tables pack by a factor of 3 to 50
_TIGHTEST = 1032  # of gzip


def check_packed(path: Path) -> None:
    """For gzip, which does not record its true size and so is unpacked to nowhere, and for zip, as workbooks are."""
    if path.suffix.lower() == ".gz" and _TIGHTEST * path.stat().st_size > ALWAYS_FINE:
        with path.open("rb") as raw, gzip.GzipFile(fileobj=raw) as file:
            while file.read(1 << 22):
                _check(path, file.tell(), raw.tell())
    elif zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            _check(path, sum(member.file_size for member in archive.infolist()), path.stat().st_size)


def _check(path: Path, unpacked: int, packed: int) -> None:
    if unpacked > max(ALWAYS_FINE, MAX_RATIO * packed):
        raise InputError(
            f"{path} unpacks to over {ALWAYS_FINE >> 20} MB and over {MAX_RATIO} times its size, which is the limit. "
            "If it is what it should be, save it unpacked"
        )
