"""The logs that one trial of a script wrote: under `{out}`, and wherever `model.logs` says."""

import contextlib
import glob
import itertools
import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from runner.logs import files, mlruns, tensorboard, text
from runner.logs.printed import Output
from runner.logs.reader import Reader, file_of
from runner.records import made

LARGEST_BYTES = 50_000_000  # of a table or of JSON that is read unasked. A larger one is data
MOST_SEARCHED = 5000  # folders, for logs that lie elsewhere
TAIL_BYTES = 1000
_AS_PRINTED = (".log", ".txt", ".out")


class _Earlier(NamedTuple):
    """A file as it was before the trial."""

    size: int
    changed: int
    tail: bytes


class Logs:
    """Make it before the script starts."""

    def __init__(self, out: Path, named: str | None) -> None:
        """`named` is a file, a folder or a glob."""
        self.out = out
        self.named = named
        self._began = time.time()
        self._earlier = {}
        for path in self._named_files():
            with contextlib.suppress(OSError):
                status = path.stat()
                self._earlier[path] = _Earlier(status.st_size, status.st_mtime_ns, _tail(path, status.st_size))

    def read(self, reader: Reader) -> None:
        named = [path for path in self._named_files() if self._is_written(path)]
        others = [path for path in files.log_files(self.out) if path not in named and not _is_data(path)]
        reader.named_files += map(file_of, named)
        for path in [*named, *others]:
            size = self._size_before(path)
            if path in named and path.suffix in _AS_PRINTED and not mlruns.metric_of(path):
                with path.open("rb") as file:
                    file.seek(size)
                    for lines in Output(file).rest():
                        reader.read_text(lines, str(path))
            else:
                reader.read_file(path, itertools.islice(files.entries(path), _entries_in(path, size), None))

    def texts(self) -> list[Path]:
        """Those that are written as output is printed."""
        return [path for path in self._named_files() if path.suffix in _AS_PRINTED and self._is_written(path)]

    def elsewhere(self) -> Iterator[Path]:
        """Other logs under the working directory that were written meanwhile, to suggest for `model.logs`."""
        for folder, folders, names in itertools.islice(os.walk(Path.cwd()), MOST_SEARCHED):
            is_closed = made.NAME in names or "pyvenv.cfg" in names
            folders[:] = [] if is_closed else sorted(name for name in folders if not name.startswith("."))
            for name in () if is_closed else sorted(names):
                with contextlib.suppress(OSError):
                    path = Path(folder, name)
                    is_log = text.is_log(name) or tensorboard.is_log(name)
                    if is_log and path.stat().st_mtime >= self._began - 0.01 and not _is_data(path):
                        yield path

    def _named_files(self) -> list[Path]:
        if not self.named:
            return []
        pattern = os.path.expanduser(self.named)  # noqa: PTH111
        matches = [pattern] if Path(pattern).exists() else sorted(glob.glob(pattern, recursive=True))  # noqa: PTH207
        found = dict.fromkeys(path for match in matches for path in files.log_files(Path(match).absolute()))
        return [path for path in found if path.is_relative_to(self.out) or not _is_runners(path)]

    def _is_written(self, path: Path) -> bool:
        earlier, status = self._earlier.get(path), path.stat()
        return earlier is None or (earlier.size, earlier.changed) != (status.st_size, status.st_mtime_ns)

    def _size_before(self, path: Path) -> int:
        """Of a file to which the trial only added."""
        earlier = self._earlier.get(path)
        has_grown = earlier and path.stat().st_size > earlier.size and _tail(path, earlier.size) == earlier.tail
        return earlier.size if earlier and has_grown else 0


def _tail(path: Path, size: int) -> bytes:
    with path.open("rb") as file:
        start = file.seek(max(size - TAIL_BYTES, 0))
        return file.read(size - start)


def _entries_in(path: Path, size: int) -> int:
    """In its first `size` bytes."""
    if not size:
        return 0
    with tempfile.TemporaryDirectory() as folder:
        os.truncate(copy := shutil.copyfile(path, Path(folder, path.name)), size)
        return sum(1 for _ in files.entries(copy))


def _is_data(path: Path) -> bool:
    return text.is_log(path.name) and path.stat().st_size > LARGEST_BYTES


def _is_runners(path: Path) -> bool:
    return any((folder / made.NAME).exists() for folder in path.parents)
