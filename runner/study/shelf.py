"""Which folder serves which trial."""

import collections
import hashlib
import itertools
import json
from collections.abc import Sequence
from pathlib import Path

from runner.records.files import SCRATCH
from runner.records.folder import Folder, trial_folders
from runner.settings import InputError
from runner.training.trial import Trial


class Shelf:
    """A folder serves only the trial that made it. Any other trial gets the lowest number that is free."""

    def __init__(self, root: Path, *, is_single: bool) -> None:
        self.root, self.is_single = root, is_single
        self._held = collections.defaultdict[str, list[Folder]](list)
        for folder in trial_folders(root):
            if about := folder.about():
                self._held[key_of(Trial.from_data(about.trial))].append(folder)
        taken = {folder.path for folders in self._held.values() for folder in folders}
        paths = [root] if is_single else (root / str(number) for number in itertools.count())
        self._free = (path for path in paths if path not in taken)

    def folders(self, trials: Sequence[Trial]) -> list[Folder]:
        """A trial that is listed twice gets two."""
        seen, folders = collections.Counter[str](), []
        for key in map(key_of, trials):
            if seen[key] == len(held := self._held[key]):
                if (path := next(self._free, None)) is None:
                    raise InputError(f"{self.root} holds another trial than its plan.json names")
                held.append(Folder(path))
            folders.append(held[seen[key]])
            seen[key] += 1
        return folders

    def scratch(self, trial: Trial) -> Folder:
        """Where a trial trains while it is not known whether more than its scores will be wanted."""
        return Folder(self.root / SCRATCH / key_of(trial))


def key_of(trial: Trial) -> str:
    """Twins of different names get a folder each, since each is a run of its own in MLflow."""
    text = json.dumps([trial.identity, trial.settings, trial.tags], sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:24]
