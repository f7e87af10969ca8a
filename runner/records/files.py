"""Versioned files that are either whole or absent."""

import contextlib
import json
import os
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import IO, Any

import numpy as np

from runner.settings import Array, InputError

FORMAT = 1


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """A file that takes the place of `path` once it is complete and on the disk."""
    partial = path.with_name(f".{path.name}.partial")
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_json(path: Path, content: Mapping[str, Any]) -> None:
    with replacing(path) as file:
        file.write(_stamped(content))


def read_json(path: Path) -> dict[str, Any] | None:
    """The file's content, or None if there is no such file."""
    try:
        return _unstamped(path, path.read_bytes())
    except (FileNotFoundError, NotADirectoryError):
        return None


def write_arrays(path: Path, arrays: Mapping[str, Array], about: Mapping[str, Any]) -> None:
    content: dict[str, Any] = {"about": np.array(_stamped(about)), **arrays}
    with replacing(path) as file:
        np.savez(file, **content)


def read_arrays(path: Path) -> tuple[dict[str, Array], dict[str, Any]]:
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as archive:
            arrays = dict(archive)
        about = arrays.pop("about").item()
    except (OSError, EOFError, ValueError, TypeError, KeyError, zipfile.BadZipFile) as error:
        raise InputError(f"cannot read {path}: {error}") from None
    return arrays, _unstamped(path, about)


def _stamped(content: Mapping[str, Any]) -> bytes:
    return json.dumps({"format": FORMAT, **content}).encode()


def _unstamped(path: Path, text: bytes) -> dict[str, Any]:
    try:
        content: dict[str, Any] = json.loads(text)
        version = int(content.pop("format"))
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} is damaged, or not one of runner's files ({error!r})") from None
    if version > FORMAT:
        raise InputError(f"{path} has format {version}, and this release reads up to {FORMAT}: upgrade runner")
    return content
