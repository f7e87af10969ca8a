"""The record of what a command made: folders, the files beside them, and runs in MLflow.

A name is claimed here before anything is written under it, and only what is claimed is ever replaced or deleted. The
record only grows, so the command and its writer can both add to it. Each line is JSON, and may add to these:

    files     in the command's own folder
    trials    folders in which a trial's own files are ours, and nothing else is
    trees     folders that are ours with all that they hold, such as a trial's out/
    folders   those that we made, which go once they are empty
    runs      in MLflow
    gone      names that are given up again
"""

import contextlib
import json
import os
import shutil
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from runner.migrations import ownership
from runner.records.files import Damaged, append_lines, as_json, draft_of, from_json, storing, write_bytes
from runner.records.folder import Folder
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
        self.trials: set[str] = set()
        self.trees: set[str] = set()
        self.folders: set[str] = set()
        self._runs: list[str] = []
        self._bytes_read = 0
        self.refresh()
        if not self.exists:
            self._apply(ownership.proved(root))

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
                self._apply(ownership.entry(from_json(self.path, line), json.loads(line)["format"]))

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

    def trial_folders(self, under: str = "") -> list[Folder]:
        """In order of their numbers. A single run's is the root itself."""
        begun = (name.rpartition("/") for name in self.files)
        names = self.trials | {folder for folder, _, file in begun if file == "run.json"}
        own = [name for name in names if name.rpartition("/")[0] == under]
        return [Folder(self.root / name) for name in sorted(own, key=lambda name: (len(name), name))]

    def owns(self, path: Path) -> bool:
        name = self._name(path)
        if any(name in names for names in self._kinds.values()):
            return True
        return self._name(path.parent) in self.trials and path.name in Folder(path.parent).files()

    def obstacle(self, path: Path) -> Path | None:
        """What keeps us from writing `path`: a file that is not ours, or a link that leads elsewhere."""
        parent = path.parent
        while len(parent.parts) > len(self.root.parts):
            if parent.is_symlink() or parent.is_file():
                return parent
            parent = parent.parent
        taken = next((each for each in (path, draft_of(path)) if os.path.lexists(each)), None)
        return taken if taken and (path.is_symlink() or not self.owns(path)) else None

    def require_free(self, paths: Iterable[Path]) -> None:
        for path in paths:
            if obstacle := self.obstacle(path):
                raise InTheWay(obstacle)

    def claim(self, files: Iterable[Path] = (), *, trials: Sequence[Folder] = (), trees: Sequence[Path] = ()) -> None:
        """Take the names of what is about to be written, and of the folders that must be made for it."""
        files = [*files, *(path for folder in trials if folder.path == self.root for path in folder.paths)]
        inner = [folder.path for folder in trials if folder.path != self.root]
        parents = {*inner, *(path.parent for path in [*files, *trees])}
        absent = {folder for parent in parents for folder in absent_folders(parent)}
        wanted = [*files, *trees, *(path for folder in inner if folder not in absent for path in Folder(folder).paths)]
        self.require_free([*absent, *(path for path in wanted if path.parent not in absent)])
        self.add(files=files, trials=inner, trees=trees, folders=absent.difference(inner))

    def add(self, **kinds: Iterable[Path]) -> None:
        """Record what is known to be of our making."""
        new = {kind: set(map(self._name, paths)) - self._kinds[kind] for kind, paths in kinds.items()}
        if any(new.values()):
            self._add({kind: sorted(names) for kind, names in new.items() if names})

    def write(self, path: Path, content: bytes) -> None:
        self.claim([path])
        with storing(path):
            path.parent.mkdir(parents=True, exist_ok=True)
        write_bytes(path, content)

    def write_all(self, files: Mapping[str, bytes]) -> None:
        """Under their names. If one of those is taken, none is written."""
        self.claim(self.root / name for name in files)
        for name, content in files.items():
            self.write(self.root / name, content)

    def add_run(self, run_id: str) -> None:
        self._add({"runs": [run_id]}, synced=False)

    def runs(self) -> list[str]:
        self.refresh()
        return list(dict.fromkeys(self._runs))

    def paths(self) -> list[Path]:
        """All that is ours, in an order in which it can be deleted."""
        paths = [self.root / name for name in sorted(self.trees | self.files)]
        paths += [path for name in sorted(self.trials) for path in self._own_files(Folder(self.root / name))]
        paths += [self.root / name for name in sorted(self.trials | self.folders)]
        return [path for path in dict.fromkeys(paths) if self._lies_inside(path)]

    def remove(self, paths: Iterable[Path]) -> None:
        """Delete those of `paths` that are ours: files with their drafts, trees, and folders that are left empty."""
        ours = [path for path in paths if self.owns(path) and self._lies_inside(path)]
        folders = {path for path in ours if (name := self._name(path)) in self.trials or name in self.folders}
        for path in ours:
            is_folder = path.is_dir() and not path.is_symlink()
            if is_folder and self._name(path) in self.trees:
                shutil.rmtree(path)
            elif not is_folder and path not in folders:
                draft_of(path).unlink(missing_ok=True)
                path.unlink(missing_ok=True)
        remove_empty(folders)

    def remove_trial(self, folder: Folder) -> None:
        self.remove([folder.out, *folder.paths, folder.path])

    def remove_all(self, last: Sequence[str]) -> None:
        """The files `last` and then the record go at the end, so that what a kill leaves is still known to be ours."""
        spared = [self.root / name for name in last]
        self.remove(path for path in self.paths() if path not in spared)
        self.remove(spared)
        self.path.unlink()
        remove_empty([self.root])

    def settle(self) -> None:
        """Give up the names under which nothing lies, so that a file which somebody puts there later is theirs."""
        self.refresh()
        gone = [name for name in set().union(*self._kinds.values()) if not os.path.lexists(f"{self.root}/{name}")]
        self.remove(self.root / name for name in gone if os.path.lexists(draft_of(self.root / name)))
        if gone and self.path.exists():
            self._add({"gone": sorted(gone)})

    @property
    def _kinds(self) -> dict[str, set[str]]:
        return {"files": self.files, "trials": self.trials, "trees": self.trees, "folders": self.folders}

    def _name(self, path: Path) -> str:
        return str(path).removeprefix(f"{self.root}/")

    def _own_files(self, folder: Folder) -> list[Path]:
        names = folder.files()
        return [path for path in folder.paths if path.name in names]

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

    def _add(self, entry: dict[str, Any], *, synced: bool = True) -> None:
        self.save()
        append_lines(self.path, [entry], synced=synced)
        self.refresh()

    def _apply(self, entry: dict[str, Any]) -> None:
        self.about |= entry.get("about", {})
        for kind, names in self._kinds.items():
            names.update(entry.get(kind, ()))
            names.difference_update(entry.get("gone", ()))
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
