"""`judge`: a verdict and a report on runs that are already finished."""

import collections
import datetime
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from runner.analysis.comparisons.result import ComparisonResult
from runner.analysis.report import PAGE
from runner.api import judging
from runner.cli.printing import say
from runner.external.request import Question, as_flags
from runner.records.files import FINDINGS
from runner.settings import InputError


def judge(sources: list[Path], folder: Path | None, where: Sequence[str], **options: Any) -> int:
    folder = folder or Path(f"outputs/{datetime.datetime.now():%Y-%m-%d/%H-%M-%S-%f}")
    given = {name: value for name, value in options.items() if value is not None}
    if given.get("summary", "").isdecimal():
        given["summary"] = int(given["summary"])
    try:
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # the text has them
            judged = judging.judge(sources, where=_selection(where), folder=folder, **given)
    except Question as question:
        raise InputError(question.text(as_flags)) from None
    return _show(judged, folder)


def report(judged: ComparisonResult, folder: Path) -> int:
    """Make it again. One of an earlier format stays, since its curves were stored nowhere else."""
    if (folder / FINDINGS).exists():
        judging.save(judged, folder.resolve())
    return _show(judged, folder)


def _show(judged: ComparisonResult, folder: Path) -> int:
    say(judged.text(), bold=judged.sections[0].advice)
    say(f"Report: {folder / PAGE}")
    return 0


def _selection(where: Sequence[str]) -> dict[str, list[str]]:
    values = collections.defaultdict[str, list[str]](list)
    for text in where:
        column, equals, value = text.partition("=")
        if not equals:
            raise InputError(f"--where {text}: write COLUMN=VALUE, as in --where model=mlp")
        values[column].append(value)
    return values
