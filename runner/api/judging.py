"""`read_runs` and `judge`: verdicts on runs that are already finished. docs/judging.md describes their arguments."""

import math
import os
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, TypeAlias

import pandas as pd

from runner.analysis.comparisons.result import ComparisonResult
from runner.external.columns import label
from runner.external.preparing import finished_runs, prepare
from runner.external.request import SEED, Request
from runner.external.runs import DataFrame, Runs
from runner.findings.judged import findings_of_runs
from runner.logs.scores import Summary
from runner.records.made import Made
from runner.settings import Array, InputError, NonNegative, checked

Names: TypeAlias = str | Sequence[str] | None  # of one column, or of several


def read_runs(
    source: Any = None,
    *others: Any,
    pattern: str | None = None,
    experiment: Names = None,
    tracking_uri: str | None = None,
    step: str | None = None,
    encoding: str = "utf-8",
) -> DataFrame:
    """A row for each finished run of some tables, folders of logs, our own folders, or MLflow experiments.

    The named groups of `pattern` are read from each run's name, and become columns.
    """
    request = Request(
        sources=_sources(source, others),
        experiment=_names(experiment),
        tracking_uri=tracking_uri,
        encoding=encoding,
        pattern=pattern,
        step=step,
    )
    runs = finished_runs(request)
    _warn_of_left_out(runs)
    return runs.as_frame()


def judge(
    table: Any = None,
    *others: Any,
    candidate: Names = "candidate",
    score: str = "score",
    seed: str | None = SEED,
    maximize: bool | None = None,
    summary: Summary = "last",
    missing: Literal["skip", "diverged"] | None = None,
    stops_early: bool = False,
    percent: bool = False,
    as_is: bool = False,
    margin: float | None = None,
    baseline: str | Sequence[str] | None = None,
    paired: bool | None = None,
    across: Names = None,
    tuned: Names = None,
    where: Mapping[str, Any] | None = None,
    ignore: Names = None,
    wide: bool = False,
    step: str | None = None,
    folder: str | os.PathLike[str] | None = None,
    pattern: str | None = None,
    experiment: Names = None,
    tracking_uri: str | None = None,
    encoding: str = "utf-8",
) -> ComparisonResult:
    """Judge each `candidate` in `table`, or in any sources of `read_runs`, by `score`. One that is NaN diverged.

    >>> runs = {"candidate": [*"aaabbb"], "seed": [0, 1, 2] * 2, "loss": [1.0, 1.2, 1.1, 2.1, 2.2, 2.2]}
    >>> judge(runs, score="loss").leader
    'a'
    """
    margin = checked("margin", margin, NonNegative | None)
    if not isinstance(where, Mapping | None):
        raise InputError(f'where must be a mapping such as {{"model": "mlp"}}, got {where!r}')
    request = Request(
        sources=_sources(table, others),
        experiment=_names(experiment),
        tracking_uri=tracking_uri,
        encoding=encoding,
        pattern=pattern,
        wide=checked("wide", wide, bool),
        step=step,
        ignore=_names(ignore),
        where=where or {},
        candidate=_names(candidate),
        across=_names(across),
        tuned=_names(tuned),
        seed=seed,
        paired=checked("paired", paired, bool | None),
        baseline="+".join(_names(baseline)) or None,
        score=str(score),
        maximize=checked("maximize", maximize, bool | None),
        summary=checked("summary", summary, Summary),
        missing=checked("missing", missing, Literal["skip", "diverged"] | None),
        stops_early=checked("stops_early", stops_early, bool),
        percent=checked("percent", percent, bool),
        as_is=checked("as_is", as_is, bool),
    )
    runs, columns, found, maximize, baseline = prepare(request)
    lost_pairing = paired is None and columns.seed is not None and not all(each.paired for each in found)

    def curves_of(rows: list[int]) -> dict[int, tuple[Array, Array]]:
        rows = [row for row in rows if math.isfinite(runs.table[columns.score][row])]
        curves = runs.curves(columns.score, runs.table.loc[rows])
        return {row: (curve.steps, curve.values) for row, curve in zip(rows, curves, strict=True)}

    findings = findings_of_runs(
        found,
        columns,
        maximize=maximize,
        margin=margin,
        baseline=baseline,
        lost_pairing=lost_pairing,
        notes=runs.sentences,
        curves_of=curves_of if runs.fetchers else None,
    )
    judged = ComparisonResult(findings)
    if folder is not None:
        judged.folder = save(judged, Path(folder).expanduser().resolve())
    _warn_of_left_out(runs)
    return judged


def _sources(first: Any, others: Sequence[Any]) -> list[Any]:
    """The first may be a list of them."""
    is_list = isinstance(first, list | tuple) and all(isinstance(x, str | os.PathLike | pd.DataFrame) for x in first)
    return [source for source in [*(first if is_list else [first]), *others] if source is not None]


def _names(given: Names) -> list[str]:
    if given is None:
        return []
    return list(map(label, given if isinstance(given, list | tuple) else [given]))


def _warn_of_left_out(runs: Runs) -> None:
    for each in runs.left_out:
        warnings.warn(f"left out {each}", stacklevel=3)


def save(judged: ComparisonResult, folder: Path) -> Path:
    """Write the report and its files. Those of an earlier verdict there are replaced, and no others."""
    if folder.is_file():
        raise InputError(f"{folder} is a file: choose a folder for the report")
    made = Made(folder)
    if (folder / "plan.json").exists() or (made.exists and not made.about.get("judged")):
        raise InputError(f"{folder} holds a command's runs and its own report: choose another folder")
    files = judged.exports()
    made.require_free(folder / name for name in files)
    made_parent = made.about.get("made_parent", not folder.parent.exists())
    folder.mkdir(parents=True, exist_ok=True)
    made.describe({"judged": True, "made_parent": made_parent})
    made.write_all(files)
    made.remove(set(made.paths()) - {folder / name for name in files})
    made.settle()
    return folder
