"""Ways in which runs that are judged as alike are not."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from runner.external.columns import Columns, label
from runner.external.grouping import DataSet
from runner.external.runs import DIVERGED, STEP, DataFrame, column_like, folded

MOST_NAMES = 6


def unlike_settings(
    runs: DataFrame, columns: Columns, found: Sequence[DataSet], params: Sequence[str] | None
) -> list[str]:
    """Other settings that differ among the runs of one candidate.

    A table does not say which of its columns are settings. There, as for text anywhere, it takes values that repeat:
    a measurement, or the name of a run's folder, differs nearly every time.
    """
    groups = [entry.rows for data_set in found for entry in data_set.entries.values()]
    group_of = np.repeat(np.arange(len(groups)), list(map(len, groups)))
    judged = runs.iloc[np.concatenate(groups)]
    accounted_for = {*columns.settings, columns.score, column_like(runs, STEP), DIVERGED}
    unlike = []
    for column in runs.columns if params is None else [each for each in params if each in runs]:
        if column in accounted_for or folded(column).endswith("seed"):
            continue
        cells = judged[column]
        is_number = pd.api.types.is_numeric_dtype(cells)
        distinct = (cells if is_number else cells.astype(str)).groupby(group_of).nunique(dropna=params is None)
        extra_values = int((distinct - 1).clip(lower=0).sum())
        repeats = extra_values <= (len(judged) - len(groups)) / 2
        if extra_values and (repeats or (is_number and params is not None)):
            unlike.append(column)
    if not unlike:
        return []
    names = ", ".join(unlike[:MOST_NAMES]) + (", ..." if unlike[MOST_NAMES:] else "")
    return [
        f"runs of one candidate differ in {names}, and were judged as if only their seeds did. If that matters, name "
        "the column as part of the candidate, as across or as tuned, or select one of its values with where"
    ]


def near_twins(found: Sequence[DataSet]) -> list[str]:
    """Candidates, or data sets, whose names differ only as a slip of the hand would make them."""
    candidates = dict.fromkeys(name for data_set in found for name in data_set.entries)
    for names in (candidates, [data_set.name for data_set in found]):
        first_like: dict[str, str] = {}
        for name in names:
            first = first_like.setdefault(folded(name).rstrip(".,;"), name)
            if first != name:
                return [f"{first!r} and {name!r} were taken to be different. If they are the same, spell them alike"]
    return []


def unlike_lengths(runs: DataFrame, found: Sequence[DataSet], score: str) -> list[str]:
    """Runs of one candidate that ended at different steps, or else candidates that did. Divergences do not count."""
    step = column_like(runs, STEP)
    if step is None or not pd.api.types.is_numeric_dtype(runs[step]):
        return []
    ends = np.where(np.isfinite(runs[score]), runs[step].to_numpy(float, na_value=np.nan), np.nan)
    within: dict[str, set[float]] = {}
    between = []
    for data_set in found:
        own_ends = {name: {end for end in ends[entry.rows] if end >= 0} for name, entry in data_set.entries.items()}
        within |= {name: own for name, own in own_ends.items() if len(own) > 1}
        if len(all_ends := set[float]().union(*own_ends.values())) > 1:
            between.append(all_ends)
    if within:
        spans = [f"{name} ({_span(own)})" for name, own in list(within.items())[:MOST_NAMES]]
        return [
            f"runs of one candidate ended at different steps, and each one's last score was used: {', '.join(spans)}"
        ]
    if between:
        return [f"the candidates ended at different steps ({_span(between[0])}), and each run's last score was used"]
    return []


def _span(steps: set[float]) -> str:
    return f"{label(float(min(steps)))} to {label(float(max(steps)))}"
