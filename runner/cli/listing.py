"""`ls`: past commands, as they were typed."""

import contextlib
import math
import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from runner import masking
from runner.cli.printing import say
from runner.overrides import command
from runner.records.files import read_json
from runner.records.folder import is_held
from runner.records.made import Made
from runner.records.summary import Summary
from runner.settings import InputError

DEPTH = 4  # outputs/DATE/TIME lies at 3
LEADER_WIDTH = 36


class Listed(NamedTuple):
    folder: str
    outcome: str
    size: str = ""
    score: str = ""
    leader: str = ""
    command: str = ""
    began: float = math.inf

    def mentions(self, text: str) -> bool:
        fields = self.folder, self.outcome, self.score, self.leader, self.command
        return any(text.casefold() in field.casefold() for field in fields)


def ls(places: Sequence[Path], find: Sequence[str] | None = None) -> int:
    for place in places:
        if not place.is_dir():
            raise InputError(f"there is no folder at {place}")
    roots = dict.fromkeys(root for place in places or [Path()] for root in _studies(place, DEPTH))
    entries = sorted(filter(None, map(_entry, roots)), key=lambda entry: entry.began)
    where = ", ".join(map(str, places)) or "this folder"
    if not entries:
        say(f"There are no commands' folders in {where}.")
    elif found := [entry for entry in entries if all(map(entry.mentions, find or ()))]:
        _print(found)
    else:
        say(f"No command in {where} mentions {' and '.join(find or ())}.")
    return 0


def _print(entries: Sequence[Listed]) -> None:
    """Each command has a line to itself, so that it can be pasted and the table stays narrow."""
    header = ["folder", "outcome", "size", "score", "leader"]
    rows = [[each.folder, each.outcome, each.size, each.score, _clipped(each.leader)] for each in entries]
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    say("  ".join(map(str.ljust, header, widths)).rstrip())
    for row, entry in zip(rows, entries, strict=True):
        say("  ".join(map(str.ljust, row, widths)).rstrip())
        if entry.command:
            say(f"    {entry.command}")


def _clipped(leader: str) -> str:
    return leader if len(leader) <= LEADER_WIDTH else leader[: LEADER_WIDTH - 1] + "…"


def size_of(paths: Sequence[Path]) -> str:
    files = [Path(folder, name) for path in paths for folder, _, names in os.walk(path) for name in names]
    size = 0
    for file in [*files, *(path for path in paths if not path.is_dir())]:
        with contextlib.suppress(OSError):  # it may be in the middle of being replaced
            size += file.lstat().st_size
    return f"{size / 1e9:.1f} GB" if size >= 1e9 else f"{size / 1e6:.1f} MB"


def _studies(folder: Path, depth: int) -> Iterator[Path]:
    """A folder that cannot be entered is passed over."""
    with contextlib.suppress(OSError):
        if (is_study := (folder / "plan.json").is_file()) or (folder / "verdict.json").is_file():
            yield folder
        for inner in list(folder.iterdir()) if depth else ():
            if not ((is_study and inner.name.isdecimal()) or inner.name.startswith(".") or inner.name == "artifacts"):
                yield from _studies(inner, depth - 1)


def _entry(root: Path) -> Listed | None:
    try:
        if (plan := read_json(root / "plan.json")) is None:
            return _judged(root)
        summary = Summary.load(root)
        if "jobs" in plan:
            plan, summary = _format_1(root)
        masking.notice(plan["arguments"])
        typed = plan["call"] or command(plan["arguments"])
    except (InputError, KeyError, OSError):
        if not any(root.glob("**/run.json")):
            return None  # some other program's plan.json
        return Listed(str(root), "unreadable", size_of([root]))
    entry = Listed(str(root), "interrupted", size_of([root]), command=typed, began=plan["began"])
    if is_held(root / ".lock"):
        return entry._replace(outcome="running")
    if summary is None:
        return entry
    score = summary.scores.get(summary.ranked_by)
    shown = "" if score is None else f"{summary.ranked_by} {score:.4g}"
    return entry._replace(outcome=summary.outcome, score=shown, leader=summary.leader)


def _judged(root: Path) -> Listed | None:
    if not Made(root).about.get("judged"):
        return None
    leader = (read_json(verdict := root / "verdict.json") or {})["leader"]
    return Listed(str(root), "judged", size_of([root]), leader=leader, began=verdict.stat().st_mtime)


def _format_1(root: Path) -> tuple[dict[str, Any], Summary | None]:
    """It stored neither its command nor its outcome, so they are worked out."""
    from runner.stored import read_result
    from runner.study.plan import Plan

    try:
        result = read_result(root)
    except InputError:
        return vars(Plan.load(root)), None
    summary = Summary(result.outcome, result.leader or "", attached=[], run=None)
    return vars(result.study.plan), replace(summary, scores=result.scores, ranked_by=result.ranked_by)
