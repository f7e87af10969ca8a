"""Logs in CSV, JSON or JSON Lines. Each row or object is a record, whose numbers share a step."""

import contextlib
import csv
import itertools
import json
import math
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from runner.logs import settings
from runner.logs.settings import Setting
from runner.logs.values import STEP_NAMES, Value

SPLITS = ("train", "training", "val", "valid", "validation", "dev", "eval", "test")
EPOCH_NAMES = ("epoch", "training_iteration", "round")
MOST_KEYS = 5000  # an object with more is a vocabulary or an index, and no record
FIRST_RECORDS = 200  # enough to see whether a label changes

_LOG = re.compile(r".*\.(csv|tsv|json|jsonl|ndjson)|log\.txt", re.IGNORECASE)
_NO_LOG = re.compile(r".*(vocab|token(s|izer)\.|config\.|\.index\.).*|(.*_)?(preds|predictions|submission).*", re.I)
_STEP_KEYS = (*sorted(STEP_NAMES, key=lambda name: name != "global_step"), "_step")
_LABEL = re.compile(
    r"(.*[_ ])?(data_?set|task|benchmark|class|label|category|subset|fold|seed|run|model)(_?name)?", re.I
)
_NAME_KEYS = ("metric", "tag", "key", "name")  # beside `value`, in a log with a row for each number


def is_log(name: str) -> bool:
    return bool(_LOG.fullmatch(name)) and not _NO_LOG.fullmatch(name) and not settings.holds_settings(name)


def entries(path: Path) -> Iterator[Value | Setting]:
    """A record's numbers are values, and its texts are settings.

    Records of different classes, data sets or folds are no curve. Each puts its label before its names: `fold=2/loss`.
    """
    rest = records(path)
    first = list(itertools.islice(rest, FIRST_RECORDS))
    labels = {(key, str(cell)) for record in first for key, cell in record.items() if _LABEL.fullmatch(key)}
    changing = sorted(key for key, count in Counter(key for key, _ in labels).items() if count > 1)
    for record in itertools.chain(first, rest):
        prefix = "".join(f"{key}={record.pop(key)}/" for key in changing if key in record)
        yield from _entries(record, prefix, None, str(path))


def records(path: Path) -> Iterator[dict[str, Any]]:
    """A file that breaks off gives what came before."""
    suffix = path.suffix.lower()
    with (
        path.open(encoding="utf-8-sig", errors="replace", newline="") as file,
        contextlib.suppress(csv.Error, ValueError, RecursionError),
    ):
        for found in _rows(file) if suffix in (".csv", ".tsv") else _objects(file, suffix):
            yield from (each for each in (found if isinstance(found, list) else [found]) if isinstance(each, dict))


def _rows(file: IO[str]) -> Iterator[dict[str, str]]:
    """A header is a full row with no number. It may follow a title, and may come again."""
    lines = (line for line in file if not line.startswith("#"))
    first = list(itertools.islice(lines, FIRST_RECORDS))
    delimiter = max("\t;,", key=lambda mark: sum(mark in line for line in first))
    names: list[str] = []
    for row in csv.reader(itertools.chain(first, lines), delimiter=delimiter):
        cells = [cell.strip() for cell in row]
        if delimiter == ";":  # which is chosen where the comma is the decimal mark
            cells = [cell.replace(",", ".") for cell in cells]
        filled = [cell for cell in cells if cell]
        if len(filled) >= sum(map(bool, names)) and all(_number(cell) is None for cell in filled):
            names = cells
        elif len(cells) == len(names):
            yield {name: cell for name, cell in zip(names, cells, strict=True) if name and cell}


def _objects(file: IO[str], suffix: str) -> Iterator[Any]:
    """One on each line, or else one in the whole of a `.json`."""
    for number, line in enumerate(file):
        try:
            yield json.loads(line)
        except json.JSONDecodeError:
            if number == 0 and suffix == ".json":
                yield json.loads(line + file.read())


def _entries(record: dict[str, Any], prefix: str, step: int | None, source: str) -> Iterator[Value | Setting]:
    """
    >>> [tuple(each[:3]) for each in _entries({"step": 5, "phase": "val", "loss": "0.5", "f1": {"a": 1}}, "", None, "")]
    [('phase', 'val'), ('val/loss', 0.5, 5), ('val/f1/a', 1.0, 5)]
    """
    if len(record) > MOST_KEYS:
        return
    numbers, groups, split = {}, {}, ""
    for key, cell in record.items():
        if isinstance(cell, dict | list):
            groups[key] = cell
        elif (number := _number(cell)) is not None:
            numbers[key] = number
        elif cell is not None:
            yield Setting(prefix + key, cell)
            split = f"{cell}/" if str(cell).lower() in SPLITS else split
    steps = {key.lower(): key for key, number in numbers.items() if key.lower() in _STEP_KEYS and math.isfinite(number)}
    if steps:
        step = int(numbers.pop(steps[min(steps, key=_STEP_KEYS.index)]))
    if "value" in numbers and (names := [record[key] for key in _NAME_KEYS if key in record]):
        numbers[str(names[0])] = numbers.pop("value")
    for key in sorted(numbers, key=lambda key: key.lower() not in EPOCH_NAMES):  # an epoch says when the others are
        is_whole_name = key.lower() in EPOCH_NAMES or (split and _names_split(key))
        yield Value(prefix + ("" if is_whole_name else split) + key, numbers[key], step, source)
    for key, group in groups.items():
        if key in settings.NAMES:
            yield from settings.settings_of(group)
        elif isinstance(group, dict):
            yield from _entries(group, f"{prefix}{split}{key}/", step, source)
        else:
            yield from _listed(key, group, prefix + split, source)


def _listed(key: str, items: list[Any], prefix: str, source: str) -> Iterator[Value | Setting]:
    """Numbers are a curve, as in Keras's history. Objects are records, as in Transformers' `log_history`."""
    for item in items:
        if isinstance(item, dict):
            yield from _entries(item, f"{prefix}{key}/" if _names_split(key) else prefix, None, source)
        elif (number := _number(item)) is not None:
            yield Value(prefix + key, number, None, source)


def _names_split(name: str) -> bool:
    return any(word in SPLITS for word in re.split(r"[\W_]", name.lower()))


def _number(cell: Any) -> float | None:
    try:
        return None if isinstance(cell, bool) else float(cell)
    except (TypeError, ValueError, OverflowError):
        return None
