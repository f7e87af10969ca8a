"""Logs in CSV, JSON or JSON Lines. Each row or object is a record, whose numbers share a step."""

import collections
import contextlib
import csv
import itertools
import json
import math
import re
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
WHOLE_NUMBER = 6  # characters, after which a cut hardly changes it

_LOG = re.compile(r".*\.(csv|tsv|json|jsonl|ndjson)|log\.txt", re.IGNORECASE)
_NO_LOG = re.compile(r".*(vocab|token(s|izer)\.|config\.|\.index\.).*|(.*_)?(preds|predictions|submission).*", re.I)
_STEP_KEYS = (*sorted(STEP_NAMES, key=lambda name: name != "global_step"), "_step")
_CLOCKS = (*_STEP_KEYS, *EPOCH_NAMES)
_LABEL = re.compile(
    r"(.*[_ ])?(data_?set|task|benchmark|class|label|category|subset|fold|seed|run|repeat|trial|model)(_?name)?", re.I
)
_NAME_KEYS = ("metric", "tag", "key", "name")  # beside `value`, in a log with a row for each number


def is_log(name: str) -> bool:
    return bool(_LOG.fullmatch(name)) and not _NO_LOG.fullmatch(name) and not settings.holds_settings(name)


def entries(path: Path) -> Iterator[Value | Setting]:
    """A record's numbers are values, and its texts are settings."""
    return _labelled(_records(path), "")


def _labelled(records: Iterator[dict[str, Any]], prefix: str) -> Iterator[Value | Setting]:
    """Records of different classes, data sets or folds are no curve. Each puts its label first: `fold=2/loss`.

    So does one that has a word for its step, as a closing mean has.
    """
    first = list(itertools.islice(records, FIRST_RECORDS))
    labels, clocks = _labels(first), {key for record in first for key in record if key.lower() in _CLOCKS}
    for record in itertools.chain(first, records):
        words = [key for key in clocks if _is_word(record.get(key)) and record[key].lower() not in SPLITS]
        label = "".join(f"{key}={record.pop(key)}/" for key in (*labels, *words) if key in record)
        yield from _entries(record, prefix + label, None)


def _labels(records: list[dict[str, Any]]) -> list[str]:
    """The changing keys that are named like labels, or else one with few values that tells a step's records apart."""
    cells = collections.defaultdict[str, set[str]](set)
    for record in records:
        for key, cell in record.items():
            if not isinstance(cell, dict | list) and key.lower() not in _CLOCKS:
                cells[key].add(str(cell))
    changing = sorted((key for key in cells if len(cells[key]) > 1), key=lambda key: (len(cells[key]), key))
    known = [key for key in changing if key in _NAME_KEYS or {cell.lower() for cell in cells[key]} <= {*SPLITS}]
    if labels := [key for key in changing if _LABEL.fullmatch(key)]:
        return labels

    def are_apart(*keys: str) -> bool:
        marks = {
            tuple((key, str(cell)) if key in keys or key.lower() in _CLOCKS else key for key, cell in record.items())
            for record in records
        }
        return len(marks) == len(records)

    few = (key for key in changing if 2 * len(cells[key]) <= len(records) or all(map(_is_word, cells[key])))
    return [] if are_apart(*known) else list(itertools.islice((key for key in few if are_apart(*known, key)), 1))


def _records(path: Path) -> Iterator[dict[str, Any]]:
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
    whole = itertools.chain(first, lines)
    has_steps = first and not {*_CLOCKS}.isdisjoint(name.strip().lower() for name in first[0].split(delimiter))
    for row in csv.reader(_without_cut_number(whole) if has_steps else whole, delimiter=delimiter):
        cells = [cell.strip() for cell in row]
        if delimiter == ";":  # which is chosen where the comma is the decimal mark
            cells = [cell.replace(",", ".") for cell in cells]
        filled = [cell for cell in cells if cell]
        if len(filled) >= sum(map(bool, names)) and all(_number(cell) is None for cell in filled):
            names = cells
        elif len(cells) == len(names):
            yield {name: cell for name, cell in zip(names, cells, strict=True) if name and cell}


def _without_cut_number(lines: Iterator[str]) -> Iterator[str]:
    """A last line may have no end. If its last number is short, and shorter than all above it, it is left empty."""
    shortest = math.inf
    for line in lines:
        cell = line[max(map(line.rfind, "\t;,")) + 1 :].strip()
        is_cut = line[-1] not in "\r\n" and len(cell) < min(shortest, WHOLE_NUMBER) and shortest < math.inf
        yield line.removesuffix(cell) if is_cut else line
        if "." in cell and _number(cell) is not None:
            shortest = min(shortest, len(cell))


def _objects(file: IO[str], suffix: str) -> Iterator[Any]:
    """One on each line, or else one in the whole of a `.json`."""
    for number, line in enumerate(file):
        try:
            yield json.loads(line)
        except json.JSONDecodeError:
            if number == 0 and suffix == ".json":
                yield json.loads(line + file.read())


def _entries(record: dict[str, Any], prefix: str, step: int | None) -> Iterator[Value | Setting]:
    """
    >>> [tuple(each) for each in _entries({"step": 5, "phase": "val", "loss": "0.5", "f1": {"a": 1}}, "", None)]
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
        if not (numbers or groups):  # it still shows how far the run got
            numbers["step"] = step
    if "value" in numbers and (names := [record[key] for key in _NAME_KEYS if key in record]):
        numbers[str(names[0])] = numbers.pop("value")
    for key in sorted(numbers, key=lambda key: key.lower() not in EPOCH_NAMES):  # an epoch says when the others are
        is_whole_name = key.lower() in EPOCH_NAMES or (split and names_split(key))
        yield Value(prefix + ("" if is_whole_name else split) + key, numbers[key], step)
    for key, group in groups.items():
        if key in settings.NAMES:
            yield from settings.settings_of(group)
        elif isinstance(group, dict):
            yield from _entries(group, f"{prefix}{split}{key}/", step)
        else:
            yield from _listed(key, group, prefix + split)


def _listed(key: str, items: list[Any], prefix: str) -> Iterator[Value | Setting]:
    """Numbers are a curve, as in Keras's history. Objects are records, as in Transformers' `log_history`."""
    has_gaps = None in items
    for place, number in enumerate(map(_number, items)):
        if number is not None:
            yield Value(prefix + key, number, place if has_gaps else None)
    if has_gaps and items[-1] is None and any(map(_number, items)):
        yield Value(prefix + "step", len(items) - 1, len(items) - 1)
    records = [item for item in items if isinstance(item, dict)]
    if _LABEL.fullmatch(kind := re.sub("(?<=ss)es$|s$", "", key)):
        records = [{kind: place} | record for place, record in enumerate(records)]
    yield from _labelled(iter(records), f"{prefix}{key}/" if names_split(key) else prefix)


def _is_word(cell: Any) -> bool:
    return isinstance(cell, str) and not any(map(str.isdigit, cell)) and _number(cell) is None


def names_split(name: str) -> bool:
    return any(word in SPLITS for word in re.split(r"[\W_]", name.lower()))


def _number(cell: Any) -> float | None:
    try:
        return None if isinstance(cell, bool) else float(cell)
    except (TypeError, ValueError, OverflowError):
        return None
