"""Versioned files that are either whole or absent."""

import contextlib
import errno
import json
import os
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import IO, Any

import numpy as np

from runner.settings import Array, InputError

FORMAT = 4
FINDINGS = "findings.json"  # in a study's folder, once a comparison has finished
SCRATCH = ".tuning"  # in a study's folder, holds the trials of which only the scores may be wanted


class Damaged(InputError):
    """A file that is cut short, or is not one of ours."""


class StorageError(OSError):
    """A record could not be written. Unlike an error in a trial's own code, that ends the command."""


@contextlib.contextmanager
def storing(path: Path) -> Iterator[None]:
    try:
        yield
    except StorageError:
        raise
    except OSError as error:
        remedy = ". Free some space on its disk" if error.errno in (errno.ENOSPC, errno.EDQUOT) else ""
        raise StorageError(f"cannot write {path}: {error.strerror or error}{remedy}") from error


def draft_of(path: Path) -> Path:
    """Where `path` is written until it is whole."""
    return path.with_name(f".{path.name}.runner-draft")


@contextlib.contextmanager
def replacing(path: Path, *, synced: bool = True) -> Iterator[IO[bytes]]:
    """A file that takes the place of `path` once it is complete and, if `synced`, would outlast a power cut."""
    draft = draft_of(path)
    try:
        with storing(path):
            with draft.open("wb") as file:
                yield file
            if synced:
                sync(draft)
            draft.replace(path)
    except BaseException:
        draft.unlink(missing_ok=True)
        raise


def sync(path: Path) -> None:
    """Wait until the file is on the disk."""
    with path.open("ab") as file:
        os.fsync(file.fileno())


def write_bytes(path: Path, content: bytes, *, synced: bool = True) -> None:
    with replacing(path, synced=synced) as file:
        file.write(content)


def write_json(path: Path, content: Mapping[str, Any], *, synced: bool = True) -> None:
    write_bytes(path, as_json(content), synced=synced)


def append_lines(path: Path, entries: Iterable[Mapping[str, Any]], *, synced: bool = True) -> None:
    """A line of JSON for each. The break before them ends a line that a kill cut short."""
    with storing(path), path.open("ab") as file:
        file.write(b"\n" + b"".join(as_json(entry) + b"\n" for entry in entries))
        if synced:
            file.flush()
            os.fsync(file.fileno())


def read_json(path: Path) -> dict[str, Any] | None:
    """The file's content, or None if there is no such file."""
    try:
        return from_json(path, path.read_bytes())
    except (FileNotFoundError, NotADirectoryError):
        return None


def write_arrays(path: Path, arrays: Mapping[str, Array], about: Mapping[str, Any], *, synced: bool = True) -> None:
    content: dict[str, Any] = {"about": np.array(as_json(about)), **arrays}
    with replacing(path, synced=synced) as file:
        np.savez(file, **content)


def read_arrays(
    path: Path, is_wanted: Callable[[str], bool] = lambda name: True
) -> tuple[dict[str, Array], dict[str, Any]]:
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as archive:
            about = archive["about"].item()
            arrays = {name: archive[name] for name in archive if name != "about" and is_wanted(name)}
    except (OSError, EOFError, ValueError, TypeError, KeyError, zipfile.BadZipFile) as error:
        raise Damaged(f"cannot read {path}: {error}") from None
    return arrays, from_json(path, about)


def as_json(content: Mapping[str, Any]) -> bytes:
    return json.dumps({"format": FORMAT, **content}).encode()


def from_json(path: Path, text: bytes) -> dict[str, Any]:
    try:
        content: dict[str, Any] = json.loads(text)
        version = int(content.pop("format"))
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise Damaged(f"{path} is damaged, or not one of runner's files ({error!r})") from None
    if version > FORMAT:
        raise InputError(f"{path} has format {version}, and this release reads up to {FORMAT}: upgrade runner")
    return content
