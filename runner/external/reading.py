"""Finds out what kind of source holds the runs, and reads it."""

import json
import math
import os
import re
from pathlib import Path
from typing import Any

import pandas as pd

from runner.external import tables
from runner.external.experiments import read_experiment
from runner.external.folders import folders_under, read_folders
from runner.external.logs import read_logs
from runner.external.request import Request
from runner.external.runs import RUN_NAMES, SOURCE, Runs, as_numbers, first_column
from runner.logs import mlruns, tensorboard
from runner.settings import InputError
from runner.tracking.reading import store_at
from runner.words import counted

_NO_SPACE = re.compile(r"\S")


def read_sources(request: Request) -> Runs:
    """A row for each run, but for a table of curves. Several sources are told apart by the column `SOURCE`."""
    sources, uri = [_as_path(source) for source in request.sources], request.tracking_uri
    if request.experiment and uri is None and len(sources) == 1 and _is_store(sources[0]):
        uri = str(sources.pop())
    if not sources and not request.experiment:
        raise InputError("give a table or a folder of runs, or the name of an MLflow experiment")
    if uri is not None and not request.experiment:
        raise InputError("a tracking URI needs the name of an experiment")

    found = {name: _read_experiment(store_at(uri), name) for name in request.experiment}
    is_alone = len(sources) + len(found) == 1
    for number, source in enumerate(sources, 1):
        if isinstance(source, Path):
            found[str(source)] = _read_path(source, request, is_alone=is_alone)
        else:
            found[f"table {number}"] = tables.from_object(source)
    if is_alone:
        return next(iter(found.values()))
    parts = list(found.values())
    table = pd.concat([pd.DataFrame({SOURCE: name, **runs.table}) for name, runs in found.items()], ignore_index=True)
    return Runs(
        f"the runs of {len(parts)} sources",
        table,
        [f"{each} in {name}" for name, runs in found.items() for each in runs.left_out],
        {column: is_set for runs in parts for column, is_set in runs.is_setting.items()},
        [fetch for runs in parts for fetch in runs.fetchers],
        any(runs.is_remote for runs in parts),
        all(runs.nan_is_divergence for runs in parts),
        [note for runs in parts for note in runs.notes],
    )


def _as_path(source: Any) -> Any:
    if not isinstance(source, str | os.PathLike):
        return source
    if not (path := Path(source).expanduser()).exists():
        raise InputError(f"there is no file or folder at {path}")
    return path


def _is_store(source: Any) -> bool:
    if not isinstance(source, Path):
        return False
    return any(source.glob(f"*/{mlruns.META}")) if source.is_dir() else tables.is_database(source)


def _read_experiment(uri: str, name: str) -> Runs:
    if not uri.startswith("file:"):
        return read_experiment(uri, name)
    if not _is_store(path := Path(re.sub("^file:(//)?", "", uri))):
        raise InputError(f"{path} is no MLflow store")
    return read_logs(path, experiment=name)


def _read_path(path: Path, request: Request, *, is_alone: bool) -> Runs:
    if path.is_dir() and (folders := folders_under(path.resolve())):
        return read_folders(str(path), folders)
    if path.is_dir() or tensorboard.is_log(path.name):
        return read_logs(path, is_alone=is_alone)
    if path.suffix.lower() in (".json", ".jsonl", ".ndjson"):
        records = _json_values(path, request.encoding)
        return tables.from_json(str(path), records) if is_alone or records[1:] else read_logs(path, is_alone=False)
    return tables.read_file(path, request)


def _json_values(path: Path, encoding: str) -> list[Any]:
    """Those that follow each other in the file, or that it lists. As in other files, a NaN becomes infinite."""
    values, decoder = [], json.JSONDecoder(parse_constant=lambda _: math.inf)
    try:
        text, end = path.read_text(encoding).removeprefix("\ufeff"), 0
        while start := _NO_SPACE.search(text, end):
            value, end = decoder.raw_decode(text, start.start())
            values += value if isinstance(value, list) else [value]
    except (ValueError, LookupError, RecursionError) as error:
        raise InputError(f"{path} is no JSON in {encoding}: {error}") from None
    return values


def add_name_parts(runs: Runs, pattern: str) -> None:
    """A column for each named group of `pattern`, as found in the name of each run."""
    try:
        compiled = re.compile(pattern)
    except (re.error, TypeError) as error:
        raise InputError(f"the pattern is no regular expression: {error}") from None
    if not compiled.groupindex:
        raise InputError(r"the pattern needs named groups, as in (?P<optimizer>\w+)_seed(?P<seed>\d+)")
    if (column := first_column(runs.table, RUN_NAMES)) is None:
        raise InputError(f"a pattern reads the names of runs, and {runs.name} has no column called run or name")
    names = runs.table[column]
    matches = {name: compiled.search(str(name)) for name in names.unique()}
    parts = {name: match.groupdict() for name, match in matches.items() if match}
    if not parts:
        raise InputError(f"the pattern matches the name of no run. The first is {str(names.iloc[0])!r}")
    if len(parts) < len(matches):
        runs.left_out.append(f"{counted(len(matches) - len(parts), 'run')} whose name the pattern does not match")
    runs.table = runs.table[names.isin(parts)].copy()
    for group in compiled.groupindex:
        runs.table[group] = as_numbers(runs.table[column].map({name: own[group] for name, own in parts.items()}))
        runs.is_setting[group] = True
