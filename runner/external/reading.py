"""Finds out what kind of source holds the runs, and reads it."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from runner.external import tables
from runner.external.experiments import read_experiment
from runner.external.folders import folders_under, read_folders
from runner.external.logs import read_logs
from runner.external.runs import RUN, DataFrame, Origin, as_numbers, column_like, left_out_notes, origin_of
from runner.records.tensorboard import event_folders
from runner.settings import InputError


def read_rows(
    source: Any, pattern: str | None, experiment: str | None, tracking_uri: str | None, wanted: Sequence[str] = ()
) -> DataFrame:
    """A row for each run, but for a table of curves: `tables.one_row_each` finishes that.

    `wanted` are names of columns, by which a file's header can be told from a title.
    """
    if (source is None) == (experiment is None):
        raise InputError("give either a table or a folder of runs, or the name of an MLflow experiment")
    if tracking_uri is not None and experiment is None:
        raise InputError("a tracking URI needs the name of an experiment, and no other source")
    compiled = None if pattern is None else _compiled(pattern)
    if experiment is not None:
        rows = read_experiment(experiment, tracking_uri)
    elif isinstance(source, str | os.PathLike):
        rows = _read_path(Path(source).expanduser(), wanted)
    else:
        rows = tables.from_object(source)
    return _with_name_parts(rows, compiled) if compiled else rows


def _read_path(path: Path, wanted: Sequence[str]) -> DataFrame:
    if not path.exists():
        raise InputError(f"there is no file or folder at {path}")
    if not path.is_dir():
        return tables.read_file(path, wanted)
    if folders := folders_under(path.resolve()):
        return read_folders(str(path), folders)
    if event_folders(path):
        return read_logs(path.resolve())
    raise InputError(
        f"{path} holds neither TensorBoard logs nor runner's folders. If it is an MLflow store, give it as the "
        "tracking URI, with the name of an experiment"
    )


def _compiled(pattern: str) -> re.Pattern[str]:
    try:
        compiled = re.compile(pattern)
    except (re.error, TypeError) as error:
        raise InputError(f"the pattern is no regular expression: {error}") from None
    if not compiled.groupindex:
        raise InputError(r"the pattern needs named groups, as in (?P<optimizer>\w+)_seed(?P<seed>\d+)")
    return compiled


def _with_name_parts(rows: DataFrame, pattern: re.Pattern[str]) -> DataFrame:
    """A column for each named group of `pattern`, as found in the name of each run."""
    before = origin_of(rows)
    column = column_like(rows, RUN) or column_like(rows, "name")
    if column is None:
        raise InputError(f"a pattern reads the names of runs, and {before['name']} has no column called run or name")
    matches = [pattern.search(str(name)) for name in rows[column]]
    if not any(matches):
        raise InputError(f"the pattern matches the name of no run. The first is {str(rows[column].iloc[0])!r}")
    kept = rows[[match is not None for match in matches]].copy()
    for group in pattern.groupindex:
        kept[group] = [match[group] for match in matches if match]
        kept[group] = as_numbers(kept[group])

    notes = left_out_notes({"whose name the pattern does not match": rows[column].nunique() - kept[column].nunique()})
    params = None if before.params is None else [*before.params, *pattern.groupindex]
    origin = Origin(before["name"], [*before.notes, *notes], params)
    origin.fetch_curves = before.fetch_curves
    return origin.attach(kept.reset_index(drop=True))
