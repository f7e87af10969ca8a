"""What every source gives: a table of runs, with what is known of it."""

import copy
import math
import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self, TypeAlias

import pandas as pd

from runner.data.tables.sheets import name_key
from runner.logs.runs import Curve, as_curve
from runner.logs.scores import has_finished
from runner.settings import InputError
from runner.words import counted

DataFrame: TypeAlias = Any
FetchCurves: TypeAlias = Callable[[str, DataFrame], list[Curve]]  # a metric's curve in each of some runs
RUN, RUN_ID, STEP, DIVERGED = "run", "run_id", "step", "diverged"  # the columns that a source of logs adds
SOURCE = "source"  # the column that tells several sources apart
RUN_NAMES = (RUN, "run_name", "name", "tags.mlflow.runName", SOURCE)  # the columns that a pattern reads
NO_CURVE = as_curve([])

_ID_NAMES = ("run", "runid", "runname", "name", "trialid", "trialname")
_GROUP = re.compile(
    r"(params|metrics|tags|param|config|user_attrs)[._/]"
)  # which MLflow, Optuna and Ray put before a name


@dataclass
class Runs:
    name: str
    table: DataFrame
    left_out: list[str] = field(default_factory=list)  # as in "2 runs that did not finish"
    is_setting: dict[str, bool] = field(default_factory=dict)  # by column, where the source tells it from a measurement
    fetchers: list[FetchCurves] = field(default_factory=list)
    is_remote: bool = False  # then each curve costs a request
    nan_is_divergence: bool = False  # as in a user's DataFrame, which has no other way to say so
    notes: list[str] = field(default_factory=list)  # whole sentences, on how the rest was read

    def copy(self) -> Self:
        return type(self)(**{name: copy.copy(value) for name, value in vars(self).items()})

    def leave_out(self, mask: Any, reason: str, unit: str = "run") -> None:
        if mask.any():
            self.left_out.append(f"{counted(mask.sum(), unit)} {reason}")
            self.table = self.table[~mask]

    @property
    def sentences(self) -> list[str]:
        return [*self.notes, f"Left out {'; '.join(self.left_out)}." if self.left_out else "No run was left out."]

    def curves(self, metric: str, table: DataFrame) -> list[Curve]:
        """One for each row of `table`, which is empty where there is none."""
        found = [[NO_CURVE] * len(table), *filter(None, (fetch(metric, table) for fetch in self.fetchers))]
        return [max(own, key=lambda curve: len(curve.values)) for own in zip(*found, strict=True)]

    def as_frame(self) -> DataFrame:
        """The table, from which `of_frame` gets the rest back, even after rows have been filtered."""
        frame = self.table.reset_index(drop=True)
        frame.attrs["runner"] = _Origin(replace(self, table=None))
        return frame

    @classmethod
    def of_frame(cls, given: Any, table: DataFrame) -> "Runs":
        origin = given.attrs.get("runner") if isinstance(given, pd.DataFrame) else None
        if isinstance(origin, _Origin):
            return replace(origin.runs, table=table).copy()
        return cls("the table", table, nan_is_divergence=True)


class _Origin(dict[str, str]):
    """It is a dict because pandas compares attrs when it joins frames, and saves them as JSON."""

    def __init__(self, runs: Runs) -> None:
        super().__init__(name=runs.name)
        self.runs = runs

    def __deepcopy__(self, memo: object) -> Self:
        """Pandas copies attrs at every step."""
        return self


class Logged(NamedTuple):
    """One run of a source that tells params from metrics."""

    labels: Mapping[str, str]  # its name under `RUN`, and whatever else tells it from the others
    params: Mapping[str, Any]  # and its tags
    metrics: Mapping[str, float]  # the last value of each
    step: int | None  # the last at which it logged any
    state: str | None


def logged_frame(name: str, found: Sequence[Logged], fetch: FetchCurves) -> Runs:
    """Where a param and a metric share a name, the param keeps it."""
    reasons = list(map(_reason_to_leave_out, found))
    left_out = [f"{counted(count, 'run')} {reason}" for reason, count in Counter(filter(None, reasons)).items()]
    if not (runs := [run for run, reason in zip(found, reasons, strict=True) if not reason]):
        known = "Logs are read from TensorBoard's and MLflow's files, CSV, JSON and JSON Lines"
        raise InputError(
            f"{name} holds no finished runs" + (f", only {' and '.join(left_out)}" if found else f". {known}")
        )
    labels = pd.DataFrame([run.labels for run in runs])
    ends = [dict.fromkeys(run.metrics, math.nan) if _has_diverged(run) else run.metrics for run in runs]
    diverged = [_has_diverged(run) or not all(map(math.isfinite, run.metrics.values())) for run in runs]
    endings = pd.DataFrame({STEP: [run.step for run in runs], DIVERGED: diverged})
    params = _apart(pd.DataFrame([run.params for run in runs]), [*labels, *endings], "params")
    metrics = _apart(pd.DataFrame(ends), [*labels, *endings, *params], "metrics")
    params = pd.DataFrame({column: as_numbers(params[column]) for column in params}, index=labels.index)
    is_setting = dict.fromkeys(params, True) | dict.fromkeys([*metrics, *endings], False)
    return Runs(name, pd.concat([labels, params, metrics, endings], axis=1), left_out, is_setting, [fetch])


def _reason_to_leave_out(run: Logged) -> str | None:
    if run.state == "deleted":
        return "that had been deleted"
    is_ours = "sweep" in run.params or "candidate" in run.params
    if is_ours and run.params.get("phase") in ("tuning", "screening", "short", "leader"):
        return "of a comparison's tuning, or of its leader"
    if not has_finished(state=run.state) and not _has_diverged(run):
        return "that did not finish"
    return None if run.metrics or _has_diverged(run) else "without any numbers"


def _has_diverged(run: Logged) -> bool:
    """MLflow has our runs that diverged as failed. They count: without them a candidate would look too good."""
    return "diverged" in (run.state, run.params.get("outcome"))


def as_numbers(column: Any) -> Any:
    """The column with its numbers as numbers, if most of its cells are."""
    numbers = pd.to_numeric(column, errors="coerce")
    if numbers.count() == column.count():
        return numbers
    return column.astype(object).where(numbers.isna(), numbers) if 2 * numbers.count() > column.count() else column


def column_like(table: DataFrame, name: str) -> str | None:
    """The column called `name`, or else the only one that differs just in case, spaces, underscores or its group."""
    alike = (
        [column for column in table if column == name]
        or [column for column in table if name_key(column) == name_key(name)]
        or [column for column in table if name_key(_GROUP.sub("", column, count=1)) == name_key(name)]
    )
    return alike[0] if len(alike) == 1 else None


def first_column(table: DataFrame, names: Sequence[str]) -> str | None:
    return next(filter(None, (column_like(table, name) for name in names)), None)


def id_columns(table: DataFrame) -> list[str]:
    """Those that name a run."""
    return [column for column in table if name_key(column) in _ID_NAMES]


def _apart(table: DataFrame, taken: Sequence[str], prefix: str) -> DataFrame:
    return table.rename(columns={column: f"{prefix}.{column}" for column in set(table) & set(taken)})
