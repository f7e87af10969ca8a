"""Asks about rows that would be judged as repetitions of one experiment, and may be something else."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from runner.data.messages import joined
from runner.external.columns import Columns, label, labels
from runner.external.curves import ROW, step_column
from runner.external.request import Offer, Question, Request
from runner.external.runs import DIVERGED, SOURCE, DataFrame, Runs, id_columns
from runner.logs.scores import is_higher_better

CHANCE = 0.01  # below which a column is taken to move the score
MOST_VALUES = 50  # of a column whose effect is tested
FEWEST_POINTS = 5  # that make a trend
_SETTING = re.compile(r"^(params|config) |\b(lr0?|learning ?rate|wd|weight ?decay|batch( ?size)?|momentum|dropout)$")
_NO_SETTING = re.compile(
    r"seed\b|\b(best|score|time|runtime|duration|seconds|unnamed)\b"
    r"|\b(p?id|number|index|idx|port|epoch)$|^((local )?rank|host ?(name)?|node|gpu)$"
)


def leave_out_copies(runs: Runs, request: Request, columns: Columns) -> None:
    """Two rows with one seed, or else one name, and the very same score are one run."""
    table = runs.table
    ids = [] if columns.seed and request.paired is not False else _ids(table, columns)
    if ids or (columns.seed and table[columns.seed].nunique() > 1):
        is_copy = _as_labels(table, [*columns.settings, *ids, columns.score]).duplicated()
        runs.leave_out(is_copy & np.isfinite(table[columns.score]), "that only repeated another", "row")


def require_one_row_each(runs: Runs, request: Request, columns: Columns) -> None:
    """No two rows may share a run's name or, where runs are paired, a seed."""
    table, ids = runs.table, _ids(runs.table, columns)
    is_paired = columns.seed is not None and request.paired is not False
    names = [] if is_paired else [*ids, *table.columns.intersection([SOURCE])]
    group = _groups(table, key := list(dict.fromkeys([*columns.settings, *names])))
    if not (is_paired or ids) or (twins := table[group.duplicated(keep=False)]).empty:
        return
    first = ", ".join(f"{column}={label(twins[column].iloc[0])}" for column in key)
    others = [column for column in table if column not in (*key, *ids, columns.score)]
    differing = [each for each in others if _as_labels(twins, [each])[each].groupby(group).nunique().max() > 1]
    settings = [each for each in differing if _may_be_setting(runs, each) and _is_like_setting(runs, each)]
    own_runs: dict[str, Any] = {"paired": False} if is_paired else {}
    if dropped := [*settings, *(ids if _groups(table, [*key, *ids]).duplicated().any() else ())]:
        own_runs["ignore"] = dropped
    clocks = _clocks(twins, others, group)
    if not (clocks or settings) and _is_like_curves(table, columns, group):
        clocks, own_runs["as_is"] = [ROW], True
    offers = _offers_for(settings, clocks, table, request)
    offers.append(request.offer("each row is a run of its own", **own_runs))
    how = "Runs are paired by seed." if is_paired else ""
    if settings:
        how = f"They differ in {joined(settings)}."
    raise Question("rows", f"there are several rows for {first}. {how}".strip(), offers)


def require_alike(runs: Runs, request: Request, columns: Columns) -> None:
    """Runs of one candidate may differ in a setting only if that goes with the seed, or shows no effect."""
    table = runs.table[np.isfinite(runs.table[columns.score])]
    group = _groups(table, columns.design)
    spare_runs = len(table) - group.nunique()
    accounted_for = {*columns.settings, columns.score, step_column(table, request.step), *id_columns(table)}
    unlike, harmless = [], []
    for column in table:
        if column in accounted_for or not _may_be_setting(runs, column):
            continue
        cells = _as_labels(table, [column])[column]
        extra_values = int((cells.where(cells != "").groupby(group).nunique() - 1).clip(lower=0).sum())
        if not extra_values or not _is_like_setting(runs, column) or _goes_with_seed(table, cells, columns):
            continue
        can_be_tested = cells.nunique() <= min(MOST_VALUES, spare_runs - 1)
        is_known = _SETTING.search(_words(column)) or (runs.is_setting.get(column) and not can_be_tested)
        if is_known or (can_be_tested and _chance(table, cells, group, columns) < CHANCE):
            unlike.append(column)
        elif 2 * extra_values <= spare_runs:
            harmless.append(column)
    run = _groups(table, [*columns.settings, *_ids(table, columns)])
    is_like_curves = not request.as_is and _is_like_curves(table, columns, run)
    if not unlike and (is_like_curves or _has_trend(table[columns.score], run)):
        unlike = _clocks(table, [column for column in table if column not in accounted_for], run)
    if is_like_curves and not (unlike or request.ignore):
        offers = [*_offers_for([], [ROW], table, request), request.offer("each row is a run of its own", as_is=True)]
        problem = "the scores go one way from row to row. If they are curves, each row needs its run's name or seed."
        raise Question("order", problem, offers)
    if unlike:
        offers = _offers_for(unlike, _clocks(table, unlike, group), table, request)
        offers.append(request.offer("judge each candidate by its mean over all those runs", ignore=unlike))
        problem = f"runs of one candidate differ in {joined(unlike)}, and not only by chance."
        if any(_SETTING.search(_words(column)) for column in unlike):
            problem += " To judge a search by its best setting, that setting needs runs on two more seeds."
        raise Question("rows", problem, offers)
    if harmless:
        runs.notes.append(f"Runs of one candidate differ in {joined(harmless)}, with no clear effect on the score.")


def _offers_for(settings: list[str], clocks: list[str], table: DataFrame, request: Request) -> list[Offer]:
    offers = [request.offer(f"the rows are points of curves, in order of {each}", step=each) for each in clocks[:2]]
    if names := joined(settings):
        offers += [
            request.offer(f"take each candidate at its best {names}", tuned=settings),
            request.offer(f"give a verdict for each {names}, and one on all", across=settings),
            request.offer(f"each {names} makes another candidate", candidate=settings),
        ]
    if settings and not set(settings) & set(request.where):
        for cells, _ in Counter(_as_labels(table, settings).itertuples(index=False, name=None)).most_common(2):
            offers.append(request.offer("judge only those runs", where=dict(zip(settings, cells, strict=True))))
    return offers


def _may_be_setting(runs: Runs, column: str) -> bool:
    """By its name, unless the source tells."""
    if column == DIVERGED or _NO_SETTING.search(_words(column)):
        return False
    is_metric = pd.api.types.is_numeric_dtype(runs.table[column]) and is_higher_better(column) is not None
    return runs.is_setting.get(column, not is_metric)


def _is_like_setting(runs: Runs, column: str) -> bool:
    """A setting's values repeat, or are numbers that were searched. A measurement or a path differs every time."""
    cells = runs.table[column]
    was_set = runs.is_setting.get(column) or _SETTING.search(_words(column))
    values = set(labels(runs.table, [column]))
    return bool(was_set and pd.api.types.is_numeric_dtype(cells)) or 2 * len(values) <= len(cells)


def _goes_with_seed(table: DataFrame, cells: Any, columns: Columns) -> bool:
    """Then every candidate meets the same values, as it does the same folds."""
    if columns.seed is None:
        return False
    by_seed = cells.groupby(_groups(table, [columns.seed, *columns.across]))
    return bool(by_seed.nunique().max() == 1 and by_seed.size().min() > 1)


def _clocks(table: DataFrame, names: Sequence[str], group: Any) -> list[str]:
    """The columns that mostly rise from row to row, and are by their names neither settings nor scores."""
    numbers = table[list(names)].select_dtypes("number").astype(float)
    rising = numbers.columns[np.sign(numbers.groupby(group).diff()).mean() > 0.5]
    return [each for each in rising if not _SETTING.search(_words(each)) and is_higher_better(each) is None]


def _has_trend(scores: Any, group: Any) -> bool:
    """Whether the scores of each group's rows mostly rise, or mostly fall, as those of a curve do."""
    own = scores.groupby(group)
    ranks, places = own.rank(pct=True), (own.cumcount() + 1) / own.transform("size")
    return bool(own.size().median() >= FEWEST_POINTS and ranks.nunique() > 1 and abs(ranks.corr(places)) > 0.7)


def _is_like_curves(table: DataFrame, columns: Columns, group: Any) -> bool:
    """Whether more scores rise, or fall, than chance allows (Moore and Wallis's test), in an unsorted table."""
    moves = np.sign(table[columns.score].groupby(group).diff())
    sizes = group.value_counts()
    overall = table[columns.score].groupby(_groups(table, columns.across)).diff()
    is_sorted = not (overall.gt(0).any() and overall.lt(0).any())
    if is_sorted or not (columns.seed or sizes.median() >= FEWEST_POINTS):
        return False
    return bool(abs(moves.sum()) > 3.3 * np.sqrt((sizes[sizes > 1] + 1).sum() / 3))


def _chance(table: DataFrame, cells: Any, group: Any, columns: Columns) -> float:
    """Of so large an effect of `cells` on the score within the groups, if they have none: an F-test."""
    scores = table[columns.score] - table[columns.score].groupby(group).transform("mean")
    scores = (scores / scores.groupby(_groups(table, columns.across)).transform("std")).fillna(0).to_numpy()
    dummies = pd.get_dummies(cells, dtype=float)
    dummies = (dummies - dummies.groupby(group).transform("mean")).to_numpy()
    effects, _, rank, _ = np.linalg.lstsq(dummies, scores, rcond=1e-9)
    total, left = np.sum(scores**2), np.sum((scores - dummies @ effects) ** 2)
    freedom = len(table) - group.nunique() - rank
    return float(special.betainc(freedom / 2, rank / 2, min(left / total, 1))) if total else 1.0


def _ids(table: DataFrame, columns: Columns) -> list[str]:
    return [column for column in id_columns(table) if column not in columns.settings]


def _as_labels(table: DataFrame, columns: Sequence[str]) -> DataFrame:
    return pd.DataFrame({column: labels(table, [column]) for column in columns}, table.index)


def _groups(table: DataFrame, columns: Sequence[str]) -> Any:
    """A number for each row, the same for rows that agree in these columns."""
    if not columns:
        return pd.Series(0, table.index)
    return _as_labels(table, columns).groupby(list(columns), sort=False).ngroup()


def _words(column: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", column.casefold()))
