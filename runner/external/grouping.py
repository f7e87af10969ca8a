"""From a row for each run to a sample for each candidate on each data set."""

import collections
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from runner.external.columns import Columns, labels
from runner.external.request import Offer, Question
from runner.external.runs import DataFrame
from runner.settings import InputError
from runner.statistics.samples import Sample
from runner.statistics.selection import select

_UNPAIRED = Offer("judge the runs as unpaired", {"paired": False})


@dataclass(frozen=True)
class Entry:
    """One candidate on one data set."""

    sample: Sample
    seeds: list[str] | None  # of each gain, where they are known
    rows: list[int]  # the runs of its best setting
    settings: dict[str, str]  # the best, in the columns that were tuned


class DataSet(NamedTuple):
    name: str  # empty if there is only one
    cells: dict[str, object]  # in the columns that name it
    entries: dict[str, Entry]
    paired: bool


def data_sets(runs: DataFrame, columns: Columns, *, maximize: bool, paired: bool | None) -> list[DataSet]:
    if paired and columns.seed is None:
        raise InputError("runs are paired by seed, and there is no column of seeds: name one")
    grouper = _Grouper(runs, columns, maximize, paired)
    nested = collections.defaultdict[str, dict[str, dict[tuple[str, ...], list[int]]]](dict)
    names = zip(labels(runs, columns.across), labels(runs, columns.candidate), strict=True)
    tuned = [labels(runs, [column]) for column in columns.tuned]
    for row, (data_set, candidate) in enumerate(names):
        setting = tuple(cells[row] for cells in tuned)
        nested[data_set].setdefault(candidate, {}).setdefault(setting, []).append(row)
    return [grouper.data_set(name, candidates) for name, candidates in nested.items()]


class _Grouper:
    def __init__(self, runs: DataFrame, columns: Columns, maximize: bool, paired: bool | None) -> None:
        self.runs, self.columns, self.paired = runs, columns, paired
        scores = runs[columns.score].to_numpy(float)
        self.gains = np.where(np.isfinite(scores), scores if maximize else -scores, np.nan)
        self.seeds = labels(runs, [columns.seed]) if columns.seed else None
        if self.seeds and paired is not False and "" in self.seeds:
            raise Question("seeds", f"a run has no {columns.seed}, by which runs are paired.", [_UNPAIRED])

    def data_set(self, name: str, candidates: dict[str, dict[tuple[str, ...], list[int]]]) -> DataSet:
        where = f" on {name}" if name else ""
        entries = {each: self._entry(each, settings, where) for each, settings in candidates.items()}
        first = next(iter(entries.values()))
        cells = self.runs.loc[first.rows[:1], self.columns.across].to_dict("list")
        cells = {column: values[0] for column, values in cells.items()}
        seeds = list(dict.fromkeys(seed for entry in entries.values() for seed in entry.seeds or ()))
        short = [entry for entry in entries.values() if entry.seeds is None or len(entry.seeds) < len(seeds)]
        if self.paired and short:
            lacking = [seed for seed in seeds if seed not in (short[0].seeds or ())]
            raise InputError(
                f"{short[0].sample.name} lacks the seeds [{', '.join(lacking[:10])}]{where}, and candidates are paired "
                "by seed. If those runs diverged, add them with a score of NaN; otherwise judge the runs as unpaired"
            )
        if self.paired is False or short:
            return DataSet(name, cells, entries, paired=False)
        return DataSet(name, cells, {each: _in_order(entry, seeds) for each, entry in entries.items()}, paired=True)

    def _entry(self, name: str, settings: dict[tuple[str, ...], list[int]], where: str) -> Entry:
        runs_of = self._search_first(list(settings.values()))
        sample, best, finalists, places = select(name, [self.gains[rows] for rows in runs_of])
        if len(settings) > 1 and len(places) < 2:
            raise InputError(
                f"{name}{where} has too few runs to score the best of its {len(settings):,} settings fairly, since the "
                "run that picks a setting flatters it. Run the best setting on two more seeds"
            )
        seed_lists = [self._seeds_of(runs_of[number]) for number in finalists]
        seeds = seed_lists[0]
        if seeds is not None:
            seeds = [seeds[place] for place in places] if all(each == seeds for each in seed_lists) else None
        return Entry(sample, seeds, runs_of[best], dict(zip(self.columns.tuned, list(settings)[best], strict=True)))

    def _search_first(self, runs_of: list[list[int]]) -> list[list[int]]:
        """Each setting's runs in one order of seeds, beginning with those that the most settings were tried at."""
        if (seeds := self.seeds) is None or len(runs_of) == 1:
            return runs_of
        counts = collections.Counter(seeds[row] for rows in runs_of for row in rows)
        place = {seed: number for number, (seed, _) in enumerate(counts.most_common())}
        return [sorted(rows, key=lambda row: place[seeds[row]]) for rows in runs_of]

    def _seeds_of(self, rows: list[int]) -> list[str] | None:
        return None if self.seeds is None else [self.seeds[row] for row in rows]


def _in_order(entry: Entry, seeds: list[str]) -> Entry:
    """Two candidates whose scores vary, and yet agree at every seed, are taken to be the same runs."""
    place = {seed: number for number, seed in enumerate(entry.seeds or ())}
    gains = entry.sample.gains[[place[seed] for seed in seeds]]
    fingerprints = gains.tolist() if len(set(gains)) > 1 else []
    return replace(entry, seeds=seeds, sample=replace(entry.sample, gains=gains, fingerprints=fingerprints))
