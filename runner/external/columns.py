"""What each column of some runs is for, and which of the runs can be judged."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import pandas as pd

from runner.external.runs import DIVERGED, DataFrame, column_like, left_out_notes, require_column
from runner.settings import InputError, suggest

SEED = "seed"


@dataclass(frozen=True)
class Columns:
    """Each as the runs spell it."""

    candidate: list[str]
    score: str
    seed: str | None
    across: list[str]
    tuned: list[str]

    @classmethod
    def find(
        cls,
        runs: DataFrame,
        candidate: Sequence[str],
        score: str,
        seed: str | None,
        across: Sequence[str],
        tuned: Sequence[str],
    ) -> Self:
        """Only the column that is called "seed" may be absent, or be put to another use."""
        if not candidate:
            raise InputError("name at least one column for the candidate")
        candidates = [require_column(runs, name, "candidate") for name in candidate]
        data_sets = [require_column(runs, name, "data sets") for name in across]
        settings = [require_column(runs, name, "tuned setting") for name in tuned]
        if seed == SEED:
            seed = column_like(runs, SEED)
            seed = None if seed in [*candidates, *data_sets, *settings] else seed
        elif seed is not None:
            seed = require_column(runs, seed, "seed")
        columns = cls(candidates, require_column(runs, score, "score"), seed, data_sets, settings)
        named = [*columns.settings, columns.score]
        if twice := [name for name in named if named.count(name) > 1]:
            raise InputError(f"the column {twice[0]} is given twice: each can serve one purpose")
        return columns

    @property
    def settings(self) -> list[str]:
        """Those that say which run a row is of."""
        return [*self.candidate, *self.across, *self.tuned, *filter(None, [self.seed])]


def label(value: object) -> str:
    """A cell as a name. A whole number is the same, whether or not gaps made its column one of floats."""
    if pd.isna(value) is True:
        return ""
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e15:
        return str(int(value))
    return str(value)


def labels(runs: DataFrame, columns: Sequence[str]) -> list[str]:
    """Each run's cells in these columns, joined as the names of a comparison's candidates are."""
    cells = zip(*(map(label, runs[column].tolist()) for column in columns), strict=True)
    return ["+".join(filter(None, own)) for own in cells] if columns else [""] * len(runs)


def selected(runs: DataFrame, where: Mapping[str, Any]) -> DataFrame:
    """The rows that hold the given value in each column, or one of a list of them."""
    for name, wanted in where.items():
        column = require_column(runs, str(name), "selection")
        values = list(wanted) if isinstance(wanted, list | tuple | set | range) else [wanted]
        if pd.api.types.is_numeric_dtype(runs[column]) and not pd.api.types.is_bool_dtype(runs[column]):
            values = [_as_number(value) for value in values]
        cells = pd.Series(labels(runs, [column]), runs.index)
        if unknown := [label(value) for value in values if label(value) not in cells.to_numpy()]:
            raise InputError(f"no run has {column}={unknown[0]}. {suggest(unknown[0], cells.unique()[:40])}")
        runs = runs[cells.isin(list(map(label, values)))]
    return runs


def with_numeric_scores(runs: DataFrame, score: str) -> DataFrame:
    cells = runs[score]
    try:
        return runs.assign(**{score: cells.where(~cells.isin(["None", "none"])).astype(float)})
    except (TypeError, ValueError) as error:
        raise InputError(f"each {score} must be a number, or NaN for a run that diverged ({error})") from None


def scored(runs: DataFrame, columns: Columns) -> tuple[DataFrame, list[str]]:
    """The runs that can be judged, and notes on the others.

    A missing score is a divergence, unless a column `DIVERGED` says that it is none.
    """
    is_unscored = pd.Series(False, runs.index)
    if DIVERGED in runs and pd.api.types.is_bool_dtype(runs[DIVERGED]):
        is_unscored = runs[columns.score].isna() & ~runs[DIVERGED]
    counts = {f"without any {columns.score}": int(is_unscored.sum())}
    runs = runs[~is_unscored]
    for names in filter(None, (columns.candidate, columns.across)):
        has_name = pd.Series(labels(runs, names), runs.index, dtype=object) != ""
        counts[f"without any {' or '.join(names)}"] = int((~has_name).sum())
        runs = runs[has_name]
    return runs.reset_index(drop=True), left_out_notes(counts)


def _as_number(value: Any) -> Any:
    try:
        return float(value)
    except (TypeError, ValueError):
        return value
