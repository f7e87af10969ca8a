"""history.jsonl: what has happened in a study since its plan was written. Lines are only ever added.

Each line is JSON, and holds one of these:

    plan       the plan as a later command changed it, with its trials from the `first` that is new or different
    ordered    a batch of a comparison's trainings, which are finished before any more are ordered
    training   one that has ended, with its key and its validation scores
    look       a time at which the candidates under one condition were judged
    check      the cost of a training that only checked the user's code
    forgiven   the numbers of failed trainings that `resume` tries again
"""

import contextlib
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from runner.records.files import Damaged, append_lines, from_json
from runner.records.made import Made

NAME = "history.jsonl"


def read(root: Path) -> Iterator[dict[str, Any]]:
    path = root / NAME
    for line in path.read_bytes().splitlines() if path.is_file() else ():
        with contextlib.suppress(Damaged):  # a kill cut it short, so what it tells of is done again
            if line:
                yield from_json(path, line)


def append(made: Made, lines: Iterable[Mapping[str, Any]], *, synced: bool = True) -> None:
    made.claim([made.root / NAME])
    append_lines(made.root / NAME, lines, synced=synced)
