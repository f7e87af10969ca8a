"""What every source of runs gives: a DataFrame with a row for each run, which remembers where it came from."""

import contextlib
import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np
import pandas as pd

from runner.settings import Array, InputError, suggest

DataFrame: TypeAlias = Any
RUN, STEP, DIVERGED = "run", "step", "diverged"  # the columns that a source of logs adds


class Curve(NamedTuple):
    steps: Array
    values: Array


FetchCurves: TypeAlias = Callable[[str, DataFrame], list[Curve]]  # a metric's curve in each of some runs, or in none


class Origin(dict[str, str]):
    """Kept in a DataFrame's `attrs`, so that it outlasts the filtering of rows.

    It is a dict because pandas compares attrs when it joins frames, and saves them as JSON.
    """

    def __init__(self, name: str, notes: Sequence[str] = (), params: Sequence[str] | None = None) -> None:
        super().__init__(name=name)
        self.notes = list(notes)  # on what was left out
        self.params = params  # the columns that were set, not measured. None in a table, which does not say
        self.fetch_curves: FetchCurves | None = None

    def __deepcopy__(self, memo: object) -> Self:
        """Pandas copies attrs at every step."""
        return self

    def attach(self, runs: DataFrame) -> DataFrame:
        runs.attrs["runner"] = self
        return runs


def origin_of(runs: DataFrame) -> Origin:
    found = runs.attrs.get("runner")
    return found if isinstance(found, Origin) else Origin("the table")


class Logged(NamedTuple):
    """One run of a source that tells params from metrics."""

    labels: Mapping[str, str]  # its name under `RUN`, and whatever else tells it from the others
    params: Mapping[str, Any]
    metrics: Mapping[str, float]  # the last value of each
    step: int | None  # the last at which it logged any
    diverged: bool = False  # where the source says so. Otherwise, a metric that ends as NaN or infinite does


def logged_frame(name: str, runs: Sequence[Logged], left_out: Mapping[str, int], fetch: FetchCurves) -> DataFrame:
    """`left_out` counts the other runs by reason. Where a param and a metric share a name, the param keeps it."""
    notes = left_out_notes(left_out)
    if not runs:
        raise InputError("; ".join([f"{name} holds no finished runs", *notes]))
    labels = pd.DataFrame([run.labels for run in runs])
    endings = pd.DataFrame(
        {
            STEP: [run.step for run in runs],
            DIVERGED: [run.diverged or not all(map(math.isfinite, run.metrics.values())) for run in runs],
        }
    )
    params = _apart(pd.DataFrame([run.params for run in runs]), [*labels, *endings], "params")
    metrics = _apart(pd.DataFrame([run.metrics for run in runs]), [*labels, *endings, *params], "metrics")
    params = pd.DataFrame({column: as_numbers(params[column]) for column in params}, index=labels.index)
    origin = Origin(name, notes, list(params))
    origin.fetch_curves = fetch
    return origin.attach(pd.concat([labels, params, metrics, endings], axis=1))


def left_out_notes(counts: Mapping[str, int]) -> list[str]:
    """
    >>> left_out_notes({"that did not finish": 2, "in the trash": 0})
    ['left out 2 runs that did not finish']
    """
    return [f"left out {n:,} {'run' if n == 1 else 'runs'} {reason}" for reason, n in counts.items() if n]


def as_numbers(column: Any) -> Any:
    """The column as numbers, if all its cells are."""
    with contextlib.suppress(ValueError, TypeError):
        return pd.to_numeric(column)
    return column


def as_curve(points: Iterable[tuple[int, float]]) -> Curve:
    """From steps and values in the order of their writing. A resumed run replaces what it logged from that step on."""
    kept: list[tuple[int, float]] = []
    for step, value in points:
        while kept and kept[-1][0] >= step:
            kept.pop()
        kept.append((step, value))
    return Curve(np.array([step for step, _ in kept]), np.array([value for _, value in kept]))


def column_like(runs: DataFrame, name: str) -> str | None:
    """The column called `name`, or else the only one that differs from it just in case, spaces and underscores."""
    alike = [column for column in runs if column == name] or [each for each in runs if folded(each) == folded(name)]
    return alike[0] if len(alike) == 1 else None


def require_column(runs: DataFrame, name: str, role: str) -> str:
    if (column := column_like(runs, name)) is None:
        source = origin_of(runs)["name"]
        raise InputError(f"{source} needs one column called {name}, for the {role}. {suggest(name, runs.columns)}")
    return column


def folded(name: str) -> str:
    return re.sub(r"[\s_]", "", name).casefold()


def _apart(table: DataFrame, taken: Sequence[str], prefix: str) -> DataFrame:
    return table.rename(columns={column: f"{prefix}.{column}" for column in set(table) & set(taken)})
