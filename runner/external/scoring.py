"""Which runs count, and what each scores."""

import re
from typing import Any

import numpy as np
import pandas as pd

from runner.external.columns import Columns, label, labels, state_column
from runner.external.curves import step_column
from runner.external.request import Offer, Question, Request
from runner.external.runs import DIVERGED, RUN_NAMES, DataFrame, Runs, column_like, first_column
from runner.logs.scores import has_finished, is_higher_better, summarise
from runner.settings import InputError
from runner.words import counted

_UNFINISHED = re.compile(  # how such a state begins
    r"run|crash|fail|kill|pend|preempt|schedul|prun|wait|error|cancel|queue|time.?out|abort|abandon|oom|interr|incompl|unfin"
)
_DIVERGED = re.compile(r"diverg|nan$")
_STAND_IN = re.compile(r"0|-1|-?(9{3,}|10{3,}|.*e\+\d+)")
_SHARE = re.compile(r"(?<![a-z])(acc|accuracy|f1|auc|auroc|precision|recall|m?iou)(?![a-z])", re.IGNORECASE)
_ERROR_RATE = re.compile(r"(?<![a-z])(err|error|wer|cer)(?![a-z])", re.IGNORECASE)
_CLOCK = re.compile(r"ep|step|it|time|batch|round|gen|update", re.IGNORECASE)
MOST_FOLDS = 20


def direction(request: Request, score: str) -> bool:
    """Whether higher is better."""
    if (maximize := is_higher_better(score, request.maximize)) is None:
        offers = [request.offer("higher is better", maximize=True), request.offer("lower is better", maximize=False)]
        raise Question("direction", f"the name {score} does not say which way is better.", offers)
    return maximize


def leave_out_unfinished(runs: Runs, request: Request, columns: Columns | None = None) -> None:
    """By their states. A state that says that a run diverged is its score. One that the user selected counts."""
    table = runs.table
    column = state_column(table)
    if column is None or (columns and column in columns.settings):
        return
    cells = pd.Series(labels(table, [column]), table.index, dtype=object)
    words = {cell: cell.rpartition(".")[2].casefold() for cell in cells.unique()}  # as in TrialState.FAIL
    finished = [cell for cell, word in words.items() if has_finished(state=word)]
    diverged = [cell for cell, word in words.items() if _DIVERGED.match(word)]
    unfinished = [cell for cell, word in words.items() if _UNFINISHED.match(word)]
    unknown = [cell for cell in words if cell not in (*finished, *diverged, *unfinished)]
    if any(column_like(table, name) == column for name in request.where):
        unknown, unfinished = [], []
    if columns and unknown and finished:
        offers = [
            request.offer("they finished", where={column: finished + unknown + diverged}),
            request.offer("they did not", where={column: finished + diverged}),
        ]
        raise Question("states", f"it is not known whether runs whose {column} is {unknown[0]!r} finished.", offers)
    if columns and diverged:
        runs.table[columns.score] = table[columns.score].mask(cells.isin(diverged), np.inf)
    runs.is_setting[column] = not finished  # codes, which may yet prove to move the score
    runs.leave_out(cells.isin(unfinished), f"that did not finish ({', '.join(unfinished)})")


def leave_out_unnamed(runs: Runs, request: Request, columns: Columns) -> None:
    for names in filter(None, (columns.candidate, columns.across)):
        runs.leave_out(np.array(labels(runs.table, names), object) == "", f"without any {' or '.join(names)}")
    if columns.seed and request.paired is not False and "" in (seeds := labels(runs.table, [columns.seed])):
        offers = [request.offer("it is a run like the others", paired=False)]
        offers.append(request.offer("it is no run", where={columns.seed: sorted({*seeds} - {""})}))
        raise Question("seeds", f"a row has no {columns.seed}, by which runs are paired.", offers)


def settle_empty_scores(runs: Runs, request: Request, columns: Columns) -> None:
    """Afterwards each score is a number, and one that is not finite is a divergence."""
    table, score = runs.table, columns.score
    cells = table[score].astype(object)
    numbers = pd.to_numeric(cells, errors="coerce").astype(float)
    words = cells[numbers.isna() & cells.notna()].astype(str)
    if len(words) > numbers.count():
        raise InputError(f"each {score} must be a number, or NaN for a run that diverged. One is {words.iloc[0]!r}")
    is_empty = numbers.isna()
    was_never_logged = pd.Series(False, table.index)
    if DIVERGED in table:  # which explains every empty cell
        was_never_logged = is_empty & table[DIVERGED].isin([False])
        is_empty &= ~table[DIVERGED].isin([False, True])
    if runs.fetchers and is_empty.any():
        was_never_logged[is_empty] = [not len(curve.values) for curve in runs.curves(score, table[is_empty])]
        is_empty &= ~was_never_logged
    runs.table = table.assign(**{score: numbers})
    runs.leave_out(was_never_logged, f"without any {score}")
    is_empty = is_empty[runs.table.index]
    if not is_empty.any():
        return
    first = is_empty.idxmax()
    is_nan = runs.nan_is_divergence and all(isinstance(cell, float) for cell in cells[is_empty.index[is_empty]])
    if request.missing is None and not is_nan:
        found = repr(words[first]) if first in words else "empty"
        where = _which(table, first, columns)
        problem = f"{score} is no number in {counted(is_empty.sum(), 'run')}: it is {found} for {where}."
        raise Question("missing", problem, _missing_offers(request))
    _settle(runs, request, score, is_empty, f"without any {score}")


def settle_stand_ins(runs: Runs, request: Request, columns: Columns) -> None:
    """A score that its name rules out may stand for a failure. So may -1, 0 or 999, if it is far from all others."""
    table, score = runs.table, columns.score
    scores, data_set = table[score].where(np.isfinite(table[score])), _data_set(table, columns)
    is_round = scores.map(lambda each: bool(_STAND_IN.fullmatch(f"{each:.12g}"))).astype(bool)
    others = scores.mask(is_round).groupby(data_set)
    low, high = others.transform("min"), others.transform("max")
    is_far = (np.maximum(low - scores, scores - high) > 3 * (high - low)) | ((scores < 0) & (low > 0))
    is_odd = is_round & is_far & (scores % 1 > 0).any()
    if _SHARE.search(score) and is_higher_better(score):
        is_odd = (scores < 0) | (scores > 100) | (is_odd & (scores == 0))
    elif _ERROR_RATE.search(score):
        is_odd &= scores != 0
    if request.as_is or not is_odd.any() or re.search("reward|return", score, re.IGNORECASE):
        return
    which = f"whose {score} is {label(scores[first := is_odd.idxmax()])}"
    if request.missing is None:
        problem = f"a run {which} may have failed: {_which(table, first, columns)}."
        raise Question("missing", problem, [*_missing_offers(request), request.offer("it is a score", as_is=True)])
    _settle(runs, request, score, is_odd, f"{which} or the like")


def settle_percentages(runs: Runs, request: Request, columns: Columns, *, maximize: bool) -> None:
    """On one data set, some scores may be up to 1, and all the others about a hundred times as large."""
    table, score = runs.table, columns.score
    scores, data_set = table[score].where(np.isfinite(table[score])), _data_set(table, columns)
    low = scores.where(scores <= 1).groupby(data_set)
    high = scores.where(scores > 1).groupby(data_set)
    is_fraction = scores.between(0, 1) & (high.transform("max") <= 100)
    if request.percent:
        runs.table = table.assign(**{score: table[score].mask(is_fraction, 100 * scores)})
        runs.notes.append(f"Multiplied {counted(is_fraction.sum(), 'score')} by 100.")
    elif not request.as_is and (maximize or _ERROR_RATE.search(score)):
        is_fraction &= (high.transform("min") / low.transform("max")).between(10, 300)
        if is_fraction.any():
            first = is_fraction.idxmax()
            problem = f"{score} may be in percent, but is {label(scores[first])} for {_which(table, first, columns)}."
            offers = [
                request.offer("scores up to 1 are fractions", percent=True),
                request.offer("it is so low", as_is=True),
            ]
            raise Question("percent", problem, offers)


def settle_short_runs(runs: Runs, request: Request, columns: Columns) -> None:
    """Those whose last score came well before that of the longest run on their data set."""
    table, step = runs.table, step_column(runs.table, request.step)
    if step is None or step in columns.settings:
        return
    lengths = ends = table[step].astype(float)
    until = pd.Series(0.0, table.index)
    if runs.fetchers and not runs.is_remote:
        curves = runs.curves(columns.score, table)
        ends = pd.Series([each.steps[-1] if len(each.steps) else np.nan for each in curves], table.index).fillna(ends)
        until += [each.silent_until for each in curves]
    ends = ends.where(np.isfinite(table[columns.score]))
    lengths = ends if DIVERGED in table else lengths.where(ends.notna())  # in logs, each metric may count its own steps
    longest = lengths.groupby(_data_set(table, columns)).transform("max").clip(lower=until)
    is_short = (until > ends).to_numpy() | np.array(
        [end >= 0 and not has_finished(end, most + 1) for end, most in zip(ends, longest, strict=True)], bool
    )
    is_best_epoch = step.casefold() == "epoch" and not runs.fetchers and (ends == longest).mean() < 0.5
    if is_best_epoch or not is_short.any():
        return
    first = table.index[is_short][0]
    how = f"{_which(table, first, columns)} at {label(ends[first])}, and the longest at {label(longest[first])}"
    if request.stops_early:
        runs.notes.append(f"Scored {counted(is_short.sum(), 'run')} that stopped early at their ends.")
    elif request.missing:
        _settle(runs, request, columns.score, is_short, "that stopped early")
    else:
        offers = [*_missing_offers(request), request.offer("they were meant to: take their scores", stops_early=True)]
        if not runs.fetchers:
            offers.append(request.offer("the rows are points of curves", step=step))
        raise Question(
            "missing", f"{counted(is_short.sum(), 'run')} stopped, or last gave a score, early: {how}.", offers
        )


def summarise_curves(runs: Runs, request: Request, columns: Columns, *, maximize: bool) -> None:
    """Each run already has its last value. A run that diverged keeps that."""
    table, score, summary = runs.table, columns.score, request.summary
    if summary == "last" and not (request.step or runs.is_remote):
        curves = runs.curves(score, table)
        counter = next((each.counter for each in curves if each.counter and not _CLOCK.search(each.counter)), None)
        if counter and (most := max(len(each.values) for each in curves)) <= MOST_FOLDS:
            offers = [request.offer("it counts steps: take the last", step=counter)]
            offers.append(request.offer("it counts folds or repeats: take their mean", summary=most))
            raise Question("counter", f"a run has a {score} for each {counter}.", offers)
    if summary != "last":
        settle_stand_ins(runs, request, columns)  # before a mean hides them
        table = runs.table
        is_finite = np.isfinite(table[score])
        curves = runs.curves(score, table[is_finite])
        if not all(len(curve.values) for curve in curves):
            raise InputError(f"the summary {summary} needs a curve of {score} for each run, and {runs.name} has none")
        scores = [summarise(curve.values.tolist(), summary, maximize=maximize) for curve in curves]
        runs.table.loc[is_finite, score] = scores
    if runs.fetchers:
        which = f"its {summary} {score}" if isinstance(summary, str) else f"the mean of its last {summary} of {score}"
        runs.notes.insert(0, f"Each run's score is {which}.")


def _settle(runs: Runs, request: Request, score: str, lacks_score: Any, which: str) -> None:
    if request.missing == "skip":
        runs.leave_out(lacks_score, which)
    else:
        runs.table = runs.table.assign(**{score: runs.table[score].mask(lacks_score)})
        runs.notes.append(f"Took {counted(lacks_score.sum(), 'run')} {which} to have diverged.")


def _data_set(table: DataFrame, columns: Columns) -> Any:
    return np.array(labels(table, columns.across), object)


def _missing_offers(request: Request) -> list[Offer]:
    return [
        request.offer("leave those runs out", missing="skip"),
        request.offer("they diverged, which counts against their candidates", missing="diverged"),
    ]


def _which(table: DataFrame, row: int, columns: Columns) -> str:
    shown = dict.fromkeys([*filter(None, [first_column(table, RUN_NAMES)]), *columns.settings])
    return ", ".join(f"{column}={label(table.at[row, column])}" for column in shown)
