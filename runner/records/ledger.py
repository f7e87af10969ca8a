"""The validation scores of trials that keep no folder: an append-only file with a line of JSON for each batch."""

import contextlib
import os
from collections.abc import Mapping
from pathlib import Path

from runner.records.files import Damaged, as_json, from_json, storing

NAME = "tuning.jsonl"


class Ledger(dict[str, dict[str, float]]):
    """Scores under each trial's key. One that diverged has none."""

    def __init__(self, root: Path) -> None:
        self.path = root / NAME
        for line in self.path.read_bytes().splitlines() if self.path.exists() else ():
            with contextlib.suppress(Damaged):  # a kill cut it short, and its trials still have their folders
                self.update(from_json(self.path, line)["scores"])

    def add(self, scores: Mapping[str, dict[str, float]]) -> None:
        if scores:
            with storing(self.path), self.path.open("ab") as file:
                file.write(b"\n" * bool(file.tell()) + as_json({"scores": scores}))
                file.flush()
                os.fsync(file.fileno())
            self.update(scores)
