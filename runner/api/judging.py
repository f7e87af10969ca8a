"""`read_runs` and `judge`: verdicts on runs that are already finished. docs/judging.md describes their arguments."""

import math
import os
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

from runner.analysis.comparisons.result import ComparisonResult
from runner.external import checks
from runner.external.columns import SEED, Columns, label, scored, selected, with_numeric_scores
from runner.external.grouping import DataSet, data_sets
from runner.external.reading import read_rows
from runner.external.runs import Curve, DataFrame, origin_of
from runner.external.tables import one_row_each
from runner.findings.judged import findings_of_runs
from runner.records.made import Made
from runner.settings import InputError, NonNegative, checked, suggest

Names: TypeAlias = str | Sequence[str] | None  # of one column, or of several


def read_runs(
    source: Any = None, *, pattern: str | None = None, experiment: str | None = None, tracking_uri: str | None = None
) -> DataFrame:
    """A row for each run of a table, a folder of TensorBoard logs, our own folders, or an MLflow experiment.

    The named groups of `pattern` are read from each run's name, and become columns.
    """
    runs = one_row_each(read_rows(source, pattern, experiment, tracking_uri))
    for note in origin_of(runs).notes:
        warnings.warn(note, stacklevel=2)
    return runs


def judge(
    table: Any = None,
    *,
    candidate: Names = "candidate",
    score: str = "score",
    seed: str | None = SEED,
    maximize: bool = False,
    margin: float | None = None,
    baseline: str | Sequence[str] | None = None,
    paired: bool | None = None,
    across: Names = None,
    tuned: Names = None,
    where: Mapping[str, Any] | None = None,
    folder: str | os.PathLike[str] | None = None,
    pattern: str | None = None,
    experiment: str | None = None,
    tracking_uri: str | None = None,
) -> ComparisonResult:
    """Judge each `candidate` in `table`, or in any source of `read_runs`, by `score`. One that is not finite diverged.

    >>> judge({"candidate": [*"aaabbb"], "seed": [0, 1, 2] * 2, "score": [1.0, 1.2, 1.1, 2.1, 2.2, 2.2]}).leader
    'a'
    """
    maximize = checked("maximize", maximize, bool)
    paired = checked("paired", paired, bool | None)
    margin = checked("margin", margin, NonNegative | None)
    if not isinstance(where, Mapping | None):
        raise InputError(f'where must be a mapping such as {{"model": "mlp"}}, got {where!r}')

    rows = read_rows(table, pattern, experiment, tracking_uri, wanted=[*_names(candidate), str(score)])
    columns = Columns.find(rows, _names(candidate), str(score), seed, _names(across), _names(tuned))
    rows = origin_of(rows).attach(with_numeric_scores(selected(rows, where or {}), columns.score))
    runs = one_row_each(rows, columns.settings)
    origin = origin_of(runs)
    runs, left_out = scored(runs, columns)
    notes = [*origin.notes, *left_out]

    found = data_sets(runs, columns, maximize=maximize, paired=paired)
    baseline = _baseline(baseline, found)
    found, passed_over = _judgeable(found, columns, baseline, notes)
    notes += passed_over
    notes += checks.near_twins(found)
    notes += checks.unlike_settings(runs, columns, found, origin.params)
    notes += checks.unlike_lengths(runs, found, columns.score)
    lost_pairing = paired is None and columns.seed is not None and not all(each.paired for each in found)

    def curves_of(rows: list[int]) -> dict[int, Curve]:
        rows = [row for row in rows if math.isfinite(runs[columns.score].iloc[row])]
        curves = origin.fetch_curves(columns.score, runs.loc[rows]) if origin.fetch_curves else []
        return dict(zip(rows, curves, strict=False))

    options: dict[str, Any] = {"margin": margin, "baseline": baseline, "lost_pairing": lost_pairing, "warnings": notes}
    judged = ComparisonResult(findings_of_runs(found, columns, maximize=maximize, curves_of=curves_of, **options))
    if folder is not None:
        judged.folder = _save(judged, Path(folder).expanduser().resolve())
    for note in notes:
        warnings.warn(note, stacklevel=2)
    return judged


def _names(given: Names) -> list[str]:
    if given is None:
        return []
    return [str(name) for name in given] if isinstance(given, list | tuple) else [str(given)]


def _baseline(given: str | Sequence[str] | None, found: Sequence[DataSet]) -> str | None:
    """A candidate's name, or its cell in each of the columns that name candidates."""
    if given is None:
        return None
    name = "+".join(map(label, given)) if isinstance(given, list | tuple) else str(given)
    names = {each for data_set in found for each in data_set.entries}
    if name in names or not names:
        return name
    if (whole := name.removesuffix(".0")) in names:
        return whole
    raise InputError(f"baseline={name} is no candidate. {suggest(name, names)}")


def _judgeable(
    found: Sequence[DataSet], columns: Columns, baseline: str | None, notes: Sequence[str]
) -> tuple[list[DataSet], list[str]]:
    """The data sets that can have a verdict, and a note on any others."""
    fewest_runs = 1 if columns.across else 2  # across data sets, one run on each still gives ranks

    def has_verdict(data_set: DataSet) -> bool:
        samples = [entry.sample for entry in data_set.entries.values()]
        has_runs = any(len(sample.gains) >= fewest_runs and len(sample.completed) for sample in samples)
        return len(samples) > 1 and has_runs and baseline in (None, *data_set.entries)

    kept = list(filter(has_verdict, found))
    if not kept:
        needs = "a verdict needs two or more candidates, two or more seeds, and some finite score"
        raise InputError("; ".join([needs, *notes]))
    names = {name for data_set in kept for name in data_set.entries}
    if not any(len(data_set.entries) == len(names) for data_set in kept):
        lacking = sorted(names - kept[0].entries.keys())
        raise InputError(
            f"no data set has runs of every candidate, so they cannot be ranked: {kept[0].name} lacks "
            f"{', '.join(lacking[:5])}. Select candidates that share data sets, with where"
        )
    others = [data_set.name for data_set in found if not has_verdict(data_set)]
    if not others:
        return kept, []
    return kept, [f"left out {', '.join(others)}, for want of two candidates, the baseline, or any finite score"]


def _save(judged: ComparisonResult, folder: Path) -> Path:
    """Write the report and its files. Those of an earlier verdict there are replaced, and no others."""
    if folder.is_file():
        raise InputError(f"{folder} is a file: choose a folder for the report")
    made = Made(folder)
    if (folder / "plan.json").exists() or (made.exists and not made.about.get("judged")):
        raise InputError(f"{folder} holds a command's runs and its own report: choose another folder")
    files = {folder / name: content for name, content in judged.exports().items()}
    made.require_free(files)
    folder.mkdir(parents=True, exist_ok=True)
    made.describe({"judged": True})
    made.claim(files)
    for path, content in files.items():
        made.write(path, content)
    made.remove(path for path in made.paths() if path not in files)
    made.settle()
    return folder
