"""Whether a table is a series in time, which a random split would score by a row's neighbours."""

import contextlib
import re
from collections.abc import Callable, Iterable

import numpy as np

from runner.data.messages import Fault, override
from runner.data.tables.cells import Cells
from runner.data.tables.times import parts_of
from runner.settings import Array, InputError

ALIKE = 0.8  # the correlation of neighbouring targets, above which a neighbour gives a target away
IN_ORDER = 0.8  # of the steps in time go one way, as they do too where several series follow each other
_YEAR_WORDS = {"year", "yr", "date", "datetime", "timestamp", "jahr", "datum", "année", "año", "fecha"}
_CYCLE_WORDS = {"time", "day", "week", "month", "quarter"}  # which say when only if they never start again


def is_named_like_a_time(name: str) -> bool:
    return bool(_words(name) & (_YEAR_WORDS | _CYCLE_WORDS))


def _words(name: str) -> set[str]:
    """
    >>> sorted(_words("saleYear_2 (UTC)"))
    ['sale', 'utc', 'year']
    """
    return set(re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold()))


def question(y: Array, has_classes: bool, names: Iterable[str], cells_of: Callable[[str], Cells]) -> Fault | None:
    """`names` are the columns that may hold dates or years."""
    if (likeness := _neighbours_correlation(y, has_classes)) <= ALIKE:
        return None
    is_sorted = np.count_nonzero(np.diff(y)) < len(np.unique(y)) if has_classes else _share_in_order(y) == 1
    found = {}
    for name in names:
        with contextlib.suppress(InputError):  # a column that is left out need not be readable
            times = _times(cells := cells_of(name))
            may_restart = not is_sorted and (cells.words or _words(name) & _YEAR_WORDS)
            if (distinct := len(np.unique(times))) > 2 and _share_in_order(times) >= (IN_ORDER if may_restart else 1):
                found[name] = distinct
    if not found:
        return None
    name = max(found, key=found.__getitem__)
    return Fault(
        f"the rows are in order of {name!r}, and neighbouring targets are alike (correlation {likeness:.2f}). To test "
        f"on the latest rows, as a forecast is tested, add {override('order_by', name)}. To split at random, which "
        "scores only the filling of gaps between known rows, add data.order_by=false"
    )


def _neighbours_correlation(y: Array, has_classes: bool) -> float:
    """For classes, Cohen's kappa. 0 for a table so short that chance would do."""
    if len(y) < 10:
        return 0.0
    if has_classes:
        shares = np.unique(y, return_counts=True)[1] / len(y)
        return float(1 - np.mean(np.diff(y) != 0) / (1 - shares @ shares))
    return float(np.corrcoef(y[:-1], y[1:])[0, 1]) if np.ptp(y[:-1]) and np.ptp(y[1:]) else 0.0


def _times(cells: Cells) -> Array:
    """The column's dates, or its numbers if it is named like a time. Empty if it has neither."""
    if cells.words and cells.times is not None and "time" in parts_of(cells.times):  # which times of day lack
        times = cells.times
    elif not cells.words and is_named_like_a_time(cells.name):
        times = cells.numbers
    else:
        return np.zeros(0)
    return np.asarray(times[~np.isnan(times)])


def _share_in_order(values: Array) -> float:
    """Of the steps from row to row that are not 0, the share that go the commoner way."""
    steps = np.diff(values)
    return float(max(np.sum(steps > 0), np.sum(steps < 0)) / np.count_nonzero(steps))
