"""What a column is taken for: numbers, times, categories, classes, or nothing to learn from."""

import re
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from runner.data.messages import Fault, filled, joined, listed
from runner.data.options import TableOptions
from runner.data.schema import BLOCK_ROWS, Column, width
from runner.data.tables.cells import Cells, folded
from runner.data.tables.sheets import require_memory
from runner.data.tables.times import part, parts_of
from runner.settings import Array

FEW = 20  # so many distinct values can be classes, and are never an identifier
ID_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid|key)|^(index|idx|row|no|nr|unnamed: \d+))$|[a-z]I[dD]$|^(?i:id)[\W_]")
QUANTITY = re.compile(r"(?!\d+ ?[-–] ?\d+$)\W*\d[\d\W]*(\s\w+|[eE][-+]?\d+)?")  # 1,5 or $1,200 or 12 kg, but not 18-25
NO_LABEL = {"na", "n/a", "#n/a", "nan", "null", "?", "\\n"}


class Feature(NamedTuple):
    column: Column
    values: Array  # float32: numbers less the offset, or indices into the categories, of which pooled ones lie beyond


@dataclass
class Account:
    """What was done with each column, for the user to check."""

    kinds: dict[str, list[str]] = field(
        default_factory=lambda: {kind: [] for kind in ("target", "numbers", "times", "categorical", "left out")}
    )
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    questions: list[Fault] = field(default_factory=list)
    gaps: dict[str, int] = field(default_factory=dict)  # by column
    words: dict[str, list[str]] = field(default_factory=dict)  # by column, those that were taken for gaps

    def add(self, kind: str, name: str, detail: object = None) -> None:
        self.kinds[kind].append(f"{name!r} ({detail})" if detail else repr(name))

    def summary(self) -> tuple[str, ...]:
        kinds = [
            f"{kind}: {joined(names, 12 if kind == 'numbers' else 40)}" for kind, names in self.kinds.items() if names
        ]
        return *kinds, *self.notes, *filled(self.gaps)

    def all_warnings(self) -> list[str]:
        if not self.words:
            return self.warnings
        words = list(dict.fromkeys(word for words in self.words.values() for word in words))
        return [
            *self.warnings,
            f"the words {listed(words, 4)} among the numbers of {listed(list(self.words), 4)} were taken for missing "
            "values. If they mean something, give their values in data.replace, or list the column in data.categorical",
        ]


def plain_numbers(features: list[Feature]) -> dict[str, Array]:
    """Those that are neither categories nor times, by name."""
    return {column["name"]: values for column, values in features if not column["categories"] and "part" not in column}


def read_target(cells: Cells, options: TableOptions, declared: bool) -> tuple[Array, list[Any] | None]:
    """Numbers, or indices into the classes, and those classes. NaN where a row has neither."""
    task = options.task or ("classification" if declared else None)
    if task == "regression" and cells.words and _are_labels(cells):
        problem = f"{cells.cell_with(cells.words[0])}, not a number"
        raise Fault(f"{problem}. Set data.task=classification if these are classes", task="classification")
    if task != "classification" and cells.words and not _are_labels(cells):
        raise cells.unreadable(cells.words)
    if task != "regression" and (task or cells.words or _are_classes(cells.finite())):
        codes, classes = cells.labels(as_written=declared)
        real = [label for label in classes if str(label).casefold() not in NO_LABEL]
        if declared or real == classes or all(re.fullmatch("[A-Z]{2,4}", label) for label in classes):
            return codes, classes  # NA among EU and APAC is a region
        return recoded(codes, classes, real), real
    return cells.finite(), None


def read_features(cells: Cells, options: TableOptions, declared: bool, account: Account) -> list[Feature]:
    """The features of one column. There are none if it is left out."""
    name = cells.name
    if declared:
        return as_categories(cells, options, account, as_written=True)
    if cells.words and cells.times is not None:
        parts, known = parts_of(cells.times), cells.times[~np.isnan(cells.times)]
        span = " to ".join(str(np.datetime64(int(end), "s").astype("M8[D]")) for end in (known.min(), known.max()))
        places = [f"time of {each.split()[0]}" for each in parts if each.endswith("sin")]
        account.add("times", name, ", ".join([span, *places] if "time" in parts else places))
        _count_gaps(cells, cells.times, options, account)
        return [_number(cells, part(cells.times, each), options, each) for each in parts]
    if cells.words and not _are_gaps(cells, options):
        if _are_labels(cells) or _are_codes(cells):
            return as_categories(cells, options, account, as_written=False)
        raise cells.unreadable(cells.words)
    if ID_NAME.search(name) and are_distinct_whole_numbers(cells.finite()):
        account.add("left out", name, "an identifier")
        return []
    return as_numbers(cells, options, account)


def as_numbers(cells: Cells, options: TableOptions, account: Account) -> list[Feature]:
    name, values = cells.name, cells.finite()
    if np.isnan(values).all():
        account.add("left out", name, "empty")
        return []
    if cells.words:
        account.words[name] = cells.words
    spelled = {"decimal commas": cells.spelling.get("decimal") == "comma", "thousands": cells.spelling.get("thousands")}
    account.add("numbers", name, ", ".join(filter(None, [*filter(spelled.get, spelled), cells.spelling.get("unit")])))
    _count_gaps(cells, values, options, account)
    return [_number(cells, values, options)]


def _number(cells: Cells, values: Array, options: TableOptions, time_part: str | None = None) -> Feature:
    low = float(np.nanmin(values))
    high = float(np.nanmax(values))
    offset = low if options.standardize and not options.binarize and abs(low) > 100 * (high - low) else 0.0
    column = Column(name=cells.name, categories=None, offset=offset, fill=np.nan)
    if cells.spelling:
        column["spelling"] = cells.spelling
    if time_part:
        column["part"] = time_part
    compact = (values - offset if offset else values).astype(np.float32)
    compact[np.isnan(compact)] = np.nan  # one of NaN's many bit patterns, for the fingerprint's sake
    return Feature(column, compact)


def as_categories(cells: Cells, options: TableOptions, account: Account, *, as_written: bool) -> list[Feature]:
    name = cells.name
    codes, labels = cells.labels(as_written=as_written)
    counts = np.bincount(codes[~np.isnan(codes)].astype(np.intp), minlength=len(labels))
    if not labels:
        account.add("left out", name, "empty")
        return []
    is_prose = len(labels) > FEW and np.median([str(label).count(" ") for label in labels[:1000]]) >= 5
    if not as_written and (is_prose or identifies(len(labels), int(counts.sum()))):
        account.add("left out", name, "free text" if is_prose else "an identifier")
        return []
    _count_gaps(cells, codes, options, account)
    note_merged(cells, labels, account)
    column = Column(name=name, categories=labels, offset=0.0, fill=-1.0)
    if len(labels) > options.max_categories:
        common, rare = map(np.sort, np.split(np.argsort(-counts, kind="stable"), [options.max_categories]))
        codes = recoded(codes, labels, [labels[code] for code in (*common, *rare)])
        column["categories"], column["pooled"] = [labels[code] for code in common], True
        account.notes.append(
            f"pooled the {len(rare):,} rarest categories of {name!r}, in {counts[rare].sum():,} rows, "
            f"to keep within data.max_categories={options.max_categories}"
        )
    account.add("categorical", name, width(column))
    return [Feature(column, codes.astype(np.float32))]


def note_merged(cells: Cells, labels: list[Any], account: Account) -> None:
    if isinstance(labels[0], str):
        keys = set(map(folded, labels))
        if merged := sorted(text for text in set(cells.texts[1]) - set(labels) if folded(text) in keys):
            account.notes.append(
                f"merged {listed(merged, 4)} in {cells.name!r} with the same in another letter case or spacing; "
                "data.categorical keeps a column as written"
            )


def _count_gaps(cells: Cells, values: Array, options: TableOptions, account: Account) -> None:
    if options.missing == "refuse":
        refuse_gaps(cells, values)
    account.gaps[cells.name] = int(np.isnan(values).sum())


def refuse_gaps(cells: Cells, values: Array) -> None:
    if len(rows := np.flatnonzero(np.isnan(values))):
        raise Fault(
            f"{cells.cell(rows[0])} has no value ({len(rows):,} missing in this column). "
            "Train with data.missing=fill to fill them in, or data.missing=drop to leave such rows out",
            missing="fill",
        )


def _are_gaps(cells: Cells, options: TableOptions) -> bool:
    """Whether the words among numbers, such as 'unknown', stand for missing values."""
    if options.missing != "fill" or len(cells.words) > 3 or re.search(r"\d", "".join(cells.words)):
        return False
    known = cells.numbers[~np.isnan(cells.numbers)]
    return len(known) >= 0.9 * len(cells.numbers) or len(np.unique(known)) > FEW


def _are_labels(cells: Cells) -> bool:
    """Whether a column with words in it is text: it has few values, or no number and little that resembles one."""
    some = cells.words[:: len(cells.words) // 1000 + 1]
    known = cells.numbers[~np.isnan(cells.numbers)]
    if not len(known) and 2 * sum(bool(QUANTITY.fullmatch(word)) for word in some) < len(some):
        return True
    is_few = len(cells.words) + len(np.unique(known)) <= min(FEW, len(cells.numbers) / 2)
    return is_few and len(known) < 0.9 * len(cells.numbers) and not any(re.search(r"\d[.,]\d+$", w) for w in some)


def _are_codes(cells: Cells) -> bool:
    """Whether a column mixes whole numbers with many words, or is digits in groups, as tickets and telephones are."""
    known, some = cells.numbers[~np.isnan(cells.numbers)], cells.words[:1000]
    codes = [word for word in some if not QUANTITY.fullmatch(word) or re.search(r"\d[-/)] ?\d|(\.\d+){2}", word)]
    return len(some) > 3 and 2 * len(codes) > len(some) and bool((known == known.round()).all())


def _are_classes(values: Array) -> bool:
    known = values[~np.isnan(values)]
    distinct = np.unique(known)
    return len(distinct) <= min(FEW, len(known) / 2) and bool((distinct == distinct.round()).all())


def identifies(distinct: int, rows: int) -> bool:
    return distinct == rows or distinct > max(FEW, rows / 2)


def are_distinct_whole_numbers(values: Array) -> bool:
    known = values[~np.isnan(values)]
    return all((some == some.round()).all() and len(np.unique(some)) == len(some) for some in (known[:1000], known))


def recoded(codes: Array, old: list[Any], new: list[Any]) -> Array:
    """Indices into `old` as indices into `new`, with NaN for a label that it lacks."""
    code_of = {label: code for code, label in enumerate(new)}
    new_codes = np.array([*(code_of.get(label, np.nan) for label in old), np.nan])
    return np.asarray(new_codes[np.nan_to_num(codes, nan=-1).astype(np.intp)])


def assemble(origin: str, features: list[Feature]) -> Array:
    """(rows, features) float32, with a 0 or 1 for each category. A gap among numbers stays NaN."""
    rows, widths = len(features[0].values), [width(feature.column) for feature in features]
    require_memory(origin, rows, sum(widths))
    x = np.empty((rows, sum(widths)), np.float32)
    places = [slice(end - count, end) for end, count in zip(np.cumsum(widths).tolist(), widths, strict=True)]
    for start in range(0, rows, BLOCK_ROWS):  # a block stays in the cache while its columns are written
        for (column, values), place in zip(features, places, strict=True):
            block = values[start : start + BLOCK_ROWS, None]
            x[start : start + BLOCK_ROWS, place] = block == np.arange(width(column)) if column["categories"] else block
    return x
