"""Columns of a table that would make a good score hollow, whatever the split."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from runner.backends.noise import permutation
from runner.data.messages import Fault, listed, override
from runner.data.options import Name, TableOptions, is_set
from runner.data.splits import SHUFFLE
from runner.data.tables.columns import FEW, ID_NAME, Account, Feature, are_distinct_whole_numbers, plain_numbers
from runner.settings import Array

SAMPLE_ROWS = 5000
MOST_TELLING = 5  # more columns that track the target are a series, such as one for each year, and no leak
CODE_NAME = re.compile(r"(^|[\W_])(zip|(zip|post)?code)$", re.IGNORECASE)


def find(
    options: TableOptions, features: list[Feature], target: str | None, y: Array | None, classes: Any, account: Account
) -> None:
    """The `account` gains a question where a score may be wrong, and a warning where it may be of no use."""
    numbers = plain_numbers(features)
    excluded = list(options.exclude)  # grows, since an override replaces the list and each must hold those before it
    account.warnings += _identifiers(options, numbers, excluded)
    if y is None:
        return
    if not classes and options.task is None:
        account.questions += _class_codes(target, y)
    rows = permutation(0, SHUFFLE, 0, len(y))[:SAMPLE_ROWS]
    likeness, telling, grouping = _Likeness(y[rows], bool(classes)), [], {}
    for column, values in features:
        name, verdict = column["name"], likeness.judge(values[rows], bool(column["categories"]))
        if verdict == "groups":
            grouping[name] = len(np.unique(values[rows]))
        elif verdict == "tells" and name not in telling:
            telling.append(name)
    if grouping and options.group is None and not is_set(options.order_by):
        _note_groups(options, grouping, account)
    if len(telling) > MOST_TELLING:
        return
    if telling:
        verb = "each give" if len(telling) > 1 else "alone gives"
        account.warnings.append(_gives_away(telling, verb, [*excluded, *telling]))
    elif not classes and (terms := _terms({name: values[rows] for name, values in numbers.items()}, y[rows])):
        heaviest = max(terms, key=terms.__getitem__)
        account.warnings.append(_gives_away(list(terms), "in a weighted sum give", [*excluded, heaviest]))


def _note_groups(options: TableOptions, levels: dict[str, int], account: Account) -> None:
    """A column with few values is more likely a kind of thing, which new rows will have too, than a patient."""
    name = max(levels, key=levels.__getitem__)
    problem = (
        f"rows with the same {name!r} have the same target, so a model can score by recognising them. To test on new "
        f"ones, add {override('group', name)}. If new rows will have the same ones, add data.group=false"
    )
    if levels[name] > FEW and not options.test_path:
        account.questions.append(Fault(problem))
    else:
        account.warnings.append(problem)


def _gives_away(names: list[str], verb: str, excluded: list[Name]) -> str:
    remedy = override("exclude", list(dict.fromkeys(excluded)))
    return f"{listed(names)} {verb} the target away. If that is not known beforehand, add {remedy}"


def _identifiers(options: TableOptions, numbers: dict[str, Array], excluded: list[Name]) -> Iterator[str]:
    for name, values in numbers.items():
        if _counts_rows(values):
            excluded.append(name)
            yield f"{name!r} counts the rows. If it is an identifier, add {override('exclude', excluded)}"
        elif (ID_NAME.search(name) or CODE_NAME.search(name)) and not (values % 1 > 0).any() and np.nanmax(values) > 1:
            yield (
                f"{name!r} is named like an identifier or a code, but is used as a quantity. "
                f"Add {override('categorical', [*options.categorical, name])}, or list it in data.exclude or data.group"
            )


def _counts_rows(values: Array) -> bool:
    """Years are as distinct and as close together, but start higher."""
    return len(values) > FEW and are_distinct_whole_numbers(values) and np.abs(values).max() < 1.5 * len(values)


def _class_codes(target: str | None, y: Array) -> Iterator[Fault]:
    """Counts and ages thin out towards their ends, where codes do not."""
    values, counts = np.unique(y, return_counts=True)
    are_numbered = values[0] in (0, 1) and (values % 1 == 0).all() and values[-1] <= 1.2 * len(values)
    if are_numbered and len(y) >= 5 * len(values) and 10 * np.quantile(counts, 0.1) >= counts.max():
        yield Fault(
            f"the target {target!r} has {len(values)} whole numbers that look like class codes. Add "
            "data.task=classification if they are, or data.task=regression if they are a quantity"
        )


class _Likeness:
    """How far the targets of two rows differ if they are neighbours in a column, as a share of any two rows'."""

    def __init__(self, y: Array, has_classes: bool) -> None:
        self.has_classes = has_classes
        self.y = y if has_classes else np.searchsorted(np.sort(y), y).astype(float)  # ranks, which outliers leave be
        shares = np.unique(y, return_counts=True)[1] / len(y)
        self.chance = 1 - shares @ shares if has_classes else 2 * self.y.var()
        self.unavoidable = self._differences(np.sort(self.y)).sum()
        self.is_enough = len(y) > FEW and len(y) * (1 - shares.max()) >= 3

    def _differences(self, y: Array) -> Array:
        return np.asarray(np.diff(y) != 0 if self.has_classes else np.diff(y) ** 2)

    def judge(self, values: Array, are_categories: bool) -> str | None:
        if not self.is_enough:
            return None
        order = np.argsort(values, kind="stable")
        differences, tied = self._differences(self.y[order]), np.diff(values[order]) == 0
        limit = (0.03 if self.has_classes else 3e-4) * self.chance
        if not are_categories and differences.sum() - self.unavoidable <= limit * len(tied):
            return "tells"
        if tied.sum() < FEW or tied.all() or (self.has_classes and tied.sum() * self.chance < 8):
            return None
        within, levels = differences[tied].mean(), len(values) - tied.sum()
        if levels >= max(10, 2 * len(np.unique(self.y)) * self.has_classes) and within <= 0.05 * self.chance:
            is_jumbled = not (values % 1 > 0).any() and differences[~tied].mean() > self.chance / 2
            return "groups" if (are_categories and (levels > FEW or within <= limit)) or is_jumbled else None
        return "tells" if within <= limit and 2 * tied.sum() > len(tied) else None


def _terms(numbers: dict[str, Array], y: Array) -> dict[str, float]:
    """The weight of each column in a sum that gives the target: in the complete rows, or else if a gap means 0.

    The fit must be exact, and far closer than any one column comes, or it shows only that they all move together.
    """
    if not 0 < len(numbers) <= 200:
        return {}
    table = np.column_stack([*numbers.values(), y])
    complete = table[~np.isnan(table).any(axis=1)]
    for rows in [table] if len(complete) == len(table) else [complete, np.nan_to_num(table)]:
        if len(rows) < 3 * len(numbers) + 5:
            continue
        rows = (rows - rows.mean(axis=0)) / np.where(rows.std(axis=0) > 0, rows.std(axis=0), 1)
        x, target = rows[:, :-1], rows[:, -1]
        weights = np.linalg.lstsq(x, target, rcond=1e-6)[0]
        error_alone = np.sqrt(max(1 - np.max((target @ x / len(x)) ** 2), 0))
        if (x @ weights - target).std() < min(1e-3, error_alone / 100):
            return {name: weight for name, weight in zip(numbers, np.abs(weights), strict=True) if weight > 2e-3}
    return {}
