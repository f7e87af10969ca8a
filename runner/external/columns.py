"""What each column of some runs is for, and cells as names."""

import contextlib
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import pandas as pd

from runner.data.tables.cells import folded
from runner.data.tables.sheets import name_key
from runner.external.request import SEED, Question, Request
from runner.external.runs import RUN_NAMES, DataFrame, Runs, column_like, first_column
from runner.settings import InputError, suggest

MOST_LISTED = 40


@dataclass(frozen=True)
class Columns:
    """Each as the runs spell it."""

    candidate: list[str]
    score: str
    seed: str | None
    across: list[str]
    tuned: list[str]

    @classmethod
    def find(cls, runs: Runs, request: Request) -> Self:
        """Only the column that is called "seed" may be absent, or be put to another use."""
        if not request.candidate:
            raise InputError("name at least one column for the candidate")
        candidates, score = _candidates(runs, request), _score(runs, request)
        data_sets, settings = _required(runs, request.across, "data sets"), _required(runs, request.tuned, "tuning")
        seed = request.seed
        if seed == SEED:
            seed = column_like(runs.table, SEED)
            seed = None if seed in [*candidates, *data_sets, *settings] else seed
        elif seed is not None:
            seed = require_column(runs, seed, "seed")
        columns = cls(candidates, score, seed, data_sets, settings)
        named = [*columns.settings, columns.score]
        if twice := [name for name in named if named.count(name) > 1]:
            raise InputError(f"the column {twice[0]} is given twice: each can serve one purpose")
        return columns

    @property
    def design(self) -> list[str]:
        """Those in which the runs of one sample agree."""
        return [*self.candidate, *self.across, *self.tuned]

    @property
    def settings(self) -> list[str]:
        """Those that say which run a row is of."""
        return [*self.design, *filter(None, [self.seed])]


def state_column(table: DataFrame) -> str | None:
    return first_column(table, [of + name for of in ("", "trial", "run", "job") for name in ("state", "status")])


def require_column(runs: Runs, name: str, role: str) -> str:
    if (column := column_like(runs.table, name)) is None:
        known = sorted(runs.table, key=lambda each: name_key(name) not in name_key(each))[:MOST_LISTED]
        raise InputError(f"{runs.name} needs one column called {name}, for the {role}. {suggest(name, known)}")
    return column


def _required(runs: Runs, names: Sequence[str], role: str) -> list[str]:
    return list(dict.fromkeys(require_column(runs, name, role) for name in names))


def _candidates(runs: Runs, request: Request) -> list[str]:
    """If no column has their name, they may be in the header, or in the names of the runs."""
    table = runs.table
    try:
        return _required(runs, request.candidate, "candidate")
    except InputError as error:
        problem, offers = f"{error}.", []
    if not (column_like(table, request.score) or request.wide or runs.fetchers):
        offers.append(request.offer("each column of numbers is a candidate", wide=True))
    if (names := first_column(table, RUN_NAMES)) and request.pattern is None:
        first = str(table[names].iloc[0])
        problem += f" A pattern can read it from the names of the runs, such as {first}."
        absent = next(name for name in request.candidate if not column_like(table, name))
        pattern = rf"(?P<{absent}>[^/]+?)[-_/]*(?:seed|run|version)?[-_=]?(?P<seed>\d+)(?:[./]\D*)?$"
        if absent.isidentifier() and absent != SEED and (found := re.search(pattern, first)):
            offers.append(request.offer(f"that run is {found[1]}, with the seed {found[2]}", pattern=pattern))
    raise Question("candidate", problem, offers)


def _score(runs: Runs, request: Request) -> str:
    """A metric goes before a param of its name. One that several places hold is known only with its place."""
    table, name = runs.table, request.score
    places = [column for column in table if name_key(column).endswith(f"/{name_key(name)}")]
    if f"metrics.{name}" in table:
        return f"metrics.{name}"
    if places and ((column := column_like(table, name)) is None or runs.is_setting.get(column)):
        offers = [request.offer(f"its mean is {_mean(table[each]):.4g}", score=each) for each in places[:MOST_LISTED]]
        raise Question("score", f"{runs.name} has {name} as {', '.join(places[:MOST_LISTED])}.", offers)
    return require_column(runs, name, "score")


def _mean(cells: Any) -> float:
    return float(pd.to_numeric(cells, errors="coerce").mean())


def label(value: object) -> str:
    """A cell as a name. A number is the same whether it is a float or not, and to however many digits it is written.

    >>> [label(value) for value in (32.0, 0.00039810717055349735, 0.00039810717055, None)]
    ['32', '0.000398107', '0.000398107', '']
    """
    if pd.isna(value) is True:
        return ""
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e15:
        return str(int(value))
    return f"{value:.6g}" if isinstance(value, float) and abs(value) < 1000 else str(value).strip()


def label_key(name: str) -> str:
    """Names that differ only as a slip of the hand would make them are one."""
    return folded(name).rstrip(".,;")


def labels(table: DataFrame, columns: Sequence[str]) -> list[str]:
    """Each run's cells in these columns, joined as the names of a comparison's candidates are."""
    cells = zip(*(map(label, table[column].tolist()) for column in columns), strict=True)
    names = ["+".join(filter(None, own)) for own in cells] if columns else [""] * len(table)
    spellings: dict[str, str] = {}
    spelled = {name: spellings.setdefault(label_key(name), name) for name, _ in Counter(names).most_common()}
    return [spelled[name] for name in names]


def select(runs: Runs, where: Mapping[str, Any]) -> None:
    """Keep the rows that hold the given value in each column, or one of a list of them."""
    for name, wanted in where.items():
        column = require_column(runs, str(name), "selection")
        cells = labels(runs.table, [column])
        known = {label_key(cell): cell for cell in dict.fromkeys(cells)}
        values = wanted if isinstance(wanted, list | tuple | set | range) else [wanted]
        chosen = {value: spelling_of(value, known) for value in values}
        if unknown := [label(value) for value, cell in chosen.items() if cell is None]:
            choices = suggest(unknown[0], list(known.values())[:MOST_LISTED])
            raise InputError(f"no run has {column}={unknown[0]}. {choices}")
        runs.table = runs.table[pd.Series(cells, runs.table.index).isin(chosen.values())]


def spelling_of(value: Any, known: Mapping[str, str]) -> str | None:
    """Among the `known` names, by their keys. The value may be a number as text."""
    with contextlib.suppress(TypeError, ValueError):
        if label_key(label(value)) not in known:
            value = float(value)
    return known.get(label_key(label(value)))
