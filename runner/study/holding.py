"""A command's hold on its folder: the lock that keeps other commands out, and the record of what it makes there."""

import contextlib
from collections.abc import Iterable
from pathlib import Path
from typing import Self

from filelock import FileLock, Timeout

from runner.records.folder import is_held
from runner.records.made import InTheWay, Made, absent_folders, remove_empty
from runner.settings import InputError
from runner.study import plan
from runner.tracking import writer

LOCK = ".lock"


class Holding:
    """Use it in a `with`. A command that ends before it has recorded anything leaves nothing behind."""

    def __init__(self, root: Path) -> None:
        self.root = root.resolve()
        self.new_folders = absent_folders(self.root)  # made for this command
        self._early: list[Path] = []  # files that are written before the record can be
        self._made: Made | None = None
        self._locks = contextlib.ExitStack()

    @classmethod
    def of_study(cls, root: Path) -> Self:
        """The hold on a folder that a command has made. Its plan may be read from now on, and nobody will change it."""
        holding = cls(root)
        plan.require_plan(holding.root)
        holding.take()
        return holding

    @property
    def made(self) -> Made:
        return self.take()

    def take(self) -> Made:
        if self._made is None:
            Made(self.root)  # which refuses a record that is not ours, before anything is made
            self.root.mkdir(parents=True, exist_ok=True)
            self.lock(LOCK)
            self._made = Made(self.root)
        return self._made

    def lock(self, name: str) -> None:
        path = self.root / name
        if path.is_symlink() or path.is_dir() or (path.exists() and path.stat().st_size):
            raise InTheWay(path)  # to lock it would empty it
        is_new = not path.exists()
        try:
            self._locks.enter_context(FileLock(path, timeout=0))
        except Timeout:
            raise InputError(f"another process is working on {self.root}") from None
        if is_new:
            self._early.append(path)

    def expect(self, paths: Iterable[Path]) -> None:
        """Note files that are about to be written, by code that cannot wait for the plan to be checked."""
        made, paths = Made(self.root), list(paths)
        made.require_free(paths)
        self._early += [path for path in paths if not made.owns(path)]

    def record(self) -> None:
        """From here on, what the command has made stays."""
        self.made.save()
        self.made.add(files=self._early)
        self._early = []

    def busy_trial(self) -> Path | None:
        """The lock of a cohort that some process is training."""
        names = [name for name in self.made.files if name.endswith(".lock") and name not in (LOCK, writer.LOCK)]
        names += [f"{name}/.training.lock" for name in self.made.trials]
        return next((self.root / name for name in sorted(names) if is_held(self.root / name)), None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._locks:
            for path in self._early:
                path.unlink(missing_ok=True)
            self._early = []
            if self._made and self._made.exists:
                with contextlib.suppress(OSError):  # on a full disk, the names stay claimed
                    self._made.settle()
            self._made = None
        remove_empty(self.new_folders)
