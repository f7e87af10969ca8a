"""Which folder serves which trial."""

import collections
import itertools
import os
from collections.abc import Iterator, Sequence

from runner.records.folder import Folder
from runner.records.made import Made
from runner.settings import InputError
from runner.training.trial import Trial


class TrialFolders:
    """A folder serves only the trial that made it. Any other trial gets the lowest number that nobody has."""

    def __init__(self, made: Made, *, is_single: bool) -> None:
        self.made = made
        self._held = collections.defaultdict[str, list[Folder]](list)
        self._blank = set()  # folders of ours in which no trial has begun
        for folder in made.trial_folders():
            if about := folder.about():
                self._held[Trial.from_data(about.trial).key].append(folder)
            else:
                self._blank.add(folder.path)
        if not is_single:
            self._free = self._free_numbers()
        else:
            self._free = iter([] if self._held else [Folder(made.root)])

    def of(self, trials: Sequence[Trial]) -> list[Folder]:
        """A trial that is listed twice gets two."""
        seen = collections.Counter[str]()
        folders = []
        for trial in trials:
            held = self._held[trial.key]
            if seen[trial.key] == len(held):
                held.append(self._next_free())
            folders.append(held[seen[trial.key]])
            seen[trial.key] += 1
        return folders

    def _next_free(self) -> Folder:
        folder = next(self._free, None)
        if folder is None:
            raise InputError(f"{self.made.root} holds another trial than its plan.json names")
        return folder

    def _free_numbers(self) -> Iterator[Folder]:
        taken = {folder.path for folders in self._held.values() for folder in folders}
        for number in itertools.count():
            path = self.made.root / str(number)
            is_ours = path in self._blank or self.made.owns(path)
            if path not in taken and (is_ours or not os.path.lexists(path)):
                yield Folder(path)
