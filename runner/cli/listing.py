"""`ls`: past commands, as they were typed."""

import contextlib
import os
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from runner.overrides import command
from runner.records.files import read_json
from runner.records.folder import is_held
from runner.records.summary import Summary
from runner.settings import InputError

DEPTH = 4  # outputs/DATE/TIME lies at 3


def ls(places: Sequence[Path]) -> int:
    for place in places:
        if not place.is_dir():
            raise InputError(f"there is no folder at {place}")
    roots = dict.fromkeys(root for place in places or [Path()] for root in _studies(place, DEPTH))
    if not (rows := sorted(filter(None, map(_row, roots)))):
        print(f"There are no commands' folders in {', '.join(map(str, places)) or 'this folder'}.")
        return 0
    lines = [("folder", "outcome", "size", "leader", "command"), *(row for _, row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        print("  ".join(map(str.ljust, line, widths)).rstrip())
    return 0


def size_of(paths: Sequence[Path]) -> str:
    files = [Path(folder, name) for path in paths for folder, _, names in os.walk(path) for name in names]
    size = 0
    for file in [*files, *(path for path in paths if not path.is_dir())]:
        with contextlib.suppress(OSError):  # it may be in the middle of being replaced
            size += file.lstat().st_size
    return f"{size / 1e9:.1f} GB" if size >= 1e9 else f"{size / 1e6:.1f} MB"


def _studies(folder: Path, depth: int) -> Iterator[Path]:
    if is_study := (folder / "plan.json").is_file():
        yield folder
    with contextlib.suppress(OSError):
        for entry in list(os.scandir(folder)) if depth else ():
            is_trial = is_study and entry.name.isdecimal()
            if entry.is_dir() and not (is_trial or entry.name.startswith(".") or entry.name == "artifacts"):
                yield from _studies(Path(entry.path), depth - 1)


def _row(root: Path) -> tuple[float, tuple[str, ...]] | None:
    try:
        plan = read_json(root / "plan.json") or {}
        summary = Summary.load(root)
        outcome, leader = (summary.outcome, summary.leader) if summary else ("interrupted", "")
        if "jobs" in plan:
            plan, outcome, leader = _format_1(root)
        typed = plan["call"] or command(plan["arguments"])
    except (InputError, KeyError):
        if not any(root.glob("**/run.json")):
            return None  # some other program's plan.json
        plan, outcome, leader, typed = {"began": time.time()}, "unreadable", "", ""
    outcome = "running" if is_held(root / ".lock") else outcome
    return plan["began"], (str(root), outcome, size_of([root]), leader, typed)


def _format_1(root: Path) -> tuple[dict[str, Any], str, str]:
    """It stored neither its command nor its outcome, so they are worked out."""
    from runner.study.plan import Plan
    from runner.tasks.stored import read_result

    try:
        result = read_result(root)
    except InputError:
        return vars(Plan.load(root)), "interrupted", ""
    return vars(result.study.plan), result.outcome, result.leader or ""
