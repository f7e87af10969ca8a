"""The record of what a command made: files, folders and runs in MLflow.

Nothing is ours because of its name. A name is claimed here before anything is written under it, and only what is
claimed is ever replaced or deleted. The record only grows, so the command and its writer can both add to it.
"""

import contextlib
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from runner.records.files import Damaged, StorageError, as_json, draft_of, from_json, storing, write_bytes
from runner.settings import InputError

NAME = "made.jsonl"


class InTheWay(InputError):
    """Somebody else's file has a name that we need."""

    def __init__(self, path: Path) -> None:
        super().__init__(f"this would overwrite {path}, which runner did not write: move it, or choose another folder")


class Made:
    """`root` is an absolute path. Names are relative to it, so the record holds for a folder that was moved."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.path = root / NAME
        self.about: dict[str, Any] = {}  # of the command, for when its plan cannot be read
        self.files: set[str] = set()
        self.folders: set[str] = set()
        self._runs: list[str] = []
        self._bytes_read = 0
        self.refresh()

    @property
    def exists(self) -> bool:
        return self._bytes_read > 0

    @property
    def inferred(self) -> bool:
        """Whether the folder is older than records are. It then has runs in MLflow that are not listed."""
        return bool(self.about.get("inferred")) or not self.exists

    def refresh(self) -> None:
        """Take in what other processes have added."""
        try:
            with self.path.open("rb") as file:
                file.seek(self._bytes_read)
                text = file.read()
        except (FileNotFoundError, NotADirectoryError):
            return
        if not self.exists:
            self._require_ours(text.partition(b"\n")[0])
        whole_lines = text[: text.rfind(b"\n") + 1]
        self._bytes_read += len(whole_lines)
        for line in filter(None, whole_lines.splitlines()):
            with contextlib.suppress(Damaged):  # a kill cut it short, before anything was written under its names
                self._apply(from_json(self.path, line))

    def describe(self, about: dict[str, Any]) -> None:
        self.about |= about
        if self.exists:
            self._add({"about": about})

    def save(self) -> None:
        """Begin the file with all that is known so far, unless it has been begun."""
        if not self.exists:
            entry = {"about": self.about, "files": sorted(self.files), "folders": sorted(self.folders)}
            write_bytes(self.path, as_json(entry) + b"\n")
            self.refresh()

    def name_of(self, path: Path) -> str:
        return str(path).removeprefix(f"{self.root}/")

    def owns(self, path: Path) -> bool:
        name = self.name_of(path)
        return name in self.files or name in self.folders

    def obstacle(self, path: Path) -> Path | None:
        """What keeps us from writing `path`: a file that is not ours, or a link that leads elsewhere."""
        parent = path.parent
        while len(parent.parts) > len(self.root.parts):
            if parent.is_symlink() or parent.is_file():
                return parent
            parent = parent.parent
        if self.owns(path):
            return path if path.is_symlink() else None
        return next((taken for taken in (path, draft_of(path)) if os.path.lexists(taken)), None)

    def require_free(self, paths: Iterable[Path]) -> None:
        for path in paths:
            if obstacle := self.obstacle(path):
                raise InTheWay(obstacle)

    def claim(self, paths: Iterable[Path]) -> None:
        """Take the names of files that are about to be written, and of the folders that must be made for them."""
        paths = list(paths)
        absent = {folder for parent in {path.parent for path in paths} for folder in absent_folders(parent)}
        self.require_free([*absent, *(path for path in paths if path.parent not in absent)])
        self.adopt(paths, absent)

    def adopt(self, files: Iterable[Path], folders: Iterable[Path] = ()) -> None:
        """Record what is known to be of our making."""
        new_files = set(map(self.name_of, files)) - self.files
        new_folders = set(map(self.name_of, folders)) - self.folders
        if new_files or new_folders:
            self._add({"files": sorted(new_files), "folders": sorted(new_folders)})

    def make_folder(self, path: Path) -> None:
        """Make it, unless it is there. One that somebody else made may hold files of ours, and stays theirs."""
        if not os.path.lexists(path):
            self.adopt([], [path])
            with storing(path):
                path.mkdir()

    def write(self, path: Path, content: bytes) -> None:
        self.claim([path])
        with storing(path):
            path.parent.mkdir(parents=True, exist_ok=True)
        write_bytes(path, content)

    @contextlib.contextmanager
    def lend(self, folders: Iterable[Path]) -> Iterator[None]:
        """Let other code make or write in these folders, as a user's function may in its trial's. What it adds is ours.

        In a folder that somebody else made, nothing tells its files from theirs, so none becomes ours.
        """
        lent = [folder for folder in folders if self.owns(folder) or not os.path.lexists(folder)]
        before = {path for folder in lent for path in _contents(folder)}
        try:
            yield
        finally:
            new = {path for folder in lent if folder.exists() for path in [folder, *_contents(folder)]} - before
            new_folders = {path for path in new if path.is_dir() and not path.is_symlink()}
            with contextlib.suppress(StorageError):  # on a full disk they stay unrecorded, and are never deleted
                self.adopt(new - new_folders, new_folders)

    def add_run(self, run_id: str) -> None:
        self._add({"runs": [run_id]}, sync=False)

    def runs(self) -> list[str]:
        self.refresh()
        return list(dict.fromkeys(self._runs))

    def holds_only_ours(self, folder: Path) -> bool:
        return all(map(self.owns, [folder, *_contents(folder)]))

    def rename(self, old: Path, new: Path) -> None:
        """Move a folder that holds only what is ours to a name that is free."""
        inside = {new / path.relative_to(old): self.name_of(path) in self.folders for path in _contents(old)}
        folders = [path for path, is_folder in inside.items() if is_folder]
        self.adopt(inside.keys() - folders, [new, *folders])
        with storing(new):
            old.rename(new)

    def remove(self, paths: Iterable[Path]) -> None:
        """Delete those of `paths` that are ours: files with their drafts, and then folders that are left empty."""
        ours = [path for path in paths if self.owns(path) and self._lies_inside(path)]
        for path in ours:
            if self.name_of(path) in self.files and (path.is_symlink() or not path.is_dir()):
                draft_of(path).unlink(missing_ok=True)
                path.unlink(missing_ok=True)
        remove_empty(path for path in ours if self.name_of(path) in self.folders)

    def remove_folder(self, folder: Path) -> None:
        """Delete all that is ours in it."""
        self.remove([folder, *_contents(folder)])

    def paths(self) -> list[Path]:
        paths = [self.root / name for name in sorted(self.files | self.folders)]
        return [path for path in paths if self._lies_inside(path)]

    def settle(self) -> None:
        """Give up the names under which nothing lies, so that a file which somebody puts there later is theirs."""
        self.refresh()
        gone = [name for name in self.files | self.folders if not os.path.lexists(f"{self.root}/{name}")]
        self.remove(self.root / name for name in gone if os.path.lexists(draft_of(self.root / name)))
        if gone and self.path.exists():
            self._add({"gone": sorted(gone)})

    def _lies_inside(self, path: Path) -> bool:
        """A record may be a stranger's, and a folder of ours may have been replaced by a link."""
        if path == self.root or path.name == ".." or not path.is_relative_to(self.root):
            return False
        return path.parent.resolve() == self.root.resolve() / path.parent.relative_to(self.root)

    def _require_ours(self, first_line: bytes) -> None:
        with contextlib.suppress(Damaged):
            if "about" in from_json(self.path, first_line):
                return
        raise InputError(f"{self.path} is damaged, or is not runner's record: move it out of the folder")

    def _add(self, entry: dict[str, Any], *, sync: bool = True) -> None:
        self.save()
        with storing(self.path), self.path.open("ab") as file:
            file.write(b"\n" + as_json(entry) + b"\n")  # the first break ends a line that a kill cut short
            if sync:
                file.flush()
                os.fsync(file.fileno())
        self.refresh()

    def _apply(self, entry: dict[str, Any]) -> None:
        self.about |= entry.get("about", {})
        self.files.update(entry.get("files", ()))
        self.folders.update(entry.get("folders", ()))
        self.files.difference_update(entry.get("gone", ()))
        self.folders.difference_update(entry.get("gone", ()))
        self._runs += entry.get("runs", ())


def absent_folders(path: Path) -> list[Path]:
    """The folders that making `path` would make, innermost first."""
    absent = []
    while not os.path.lexists(path):
        absent.append(path)
        path = path.parent
    return absent


def remove_empty(folders: Iterable[Path]) -> None:
    for folder in sorted(folders, reverse=True):  # inner ones first
        with contextlib.suppress(OSError):
            folder.rmdir()


def _contents(folder: Path) -> list[Path]:
    """All that lies under it. Links are not followed."""
    return [Path(parent, name) for parent, folders, files in os.walk(folder) for name in [*folders, *files]]
