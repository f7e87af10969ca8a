"""The validation scores of trials that keep no folder: an append-only file with a line of JSON for each batch."""

import contextlib
import os
from collections.abc import Mapping

from runner.records.files import Damaged, as_json, from_json, storing
from runner.records.made import Made

NAME = "tuning.jsonl"


class Ledger(dict[str, dict[str, float]]):
    """Scores under each trial's key. One that diverged has none."""

    def __init__(self, made: Made) -> None:
        self.made = made
        self.path = made.root / NAME
        if made.owns(self.path) and self.path.exists():
            for line in self.path.read_bytes().splitlines():
                with contextlib.suppress(Damaged):  # a kill cut it short, and its trials still have their records
                    self.update(from_json(self.path, line)["scores"])

    def add(self, scores: Mapping[str, dict[str, float]]) -> None:
        if not scores:
            return
        self.made.claim([self.path])
        with storing(self.path), self.path.open("ab") as file:
            if file.tell():
                file.write(b"\n")
            file.write(as_json({"scores": scores}))
            file.flush()
            os.fsync(file.fileno())
        self.update(scores)
