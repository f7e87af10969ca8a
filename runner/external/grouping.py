"""From a row for each run to a sample for each candidate on each data set."""

import collections
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from runner.external.columns import Columns, labels
from runner.external.runs import DataFrame
from runner.settings import Array, InputError
from runner.statistics.samples import Sample
from runner.statistics.selection import select

Settings = dict[tuple[tuple[str, str], ...], list[int]]  # the rows at each choice of the tuned columns' cells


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
    scores = runs[columns.score].to_numpy(float)
    gains = np.where(np.isfinite(scores), scores if maximize else -scores, np.nan)
    seeds = labels(runs, [columns.seed]) if columns.seed else None
    nested = collections.defaultdict[str, dict[str, Settings]](dict)
    tuned = [labels(runs, [column]) for column in columns.tuned]
    for row, (name, candidate) in enumerate(
        zip(labels(runs, columns.across), labels(runs, columns.candidate), strict=True)
    ):
        setting = tuple(zip(columns.tuned, (cells[row] for cells in tuned), strict=True))
        nested[name].setdefault(candidate, {}).setdefault(setting, []).append(row)
    found = []
    for name, candidates in nested.items():
        where = f" on {name}" if name else ""
        entries = {each: _entry(each, settings, gains, seeds, where) for each, settings in candidates.items()}
        first = next(iter(entries.values())).rows[:1]
        cells = {column: runs[column][first].tolist()[0] for column in columns.across}
        found.append(DataSet(name, cells, *_pair(entries, paired, where)))
    return found


def _entry(name: str, settings: Settings, gains: Array, seeds: list[str] | None, where: str) -> Entry:
    runs_of = list(settings.values())
    if seeds and len(runs_of) > 1:  # in one order of seeds, beginning with those at which most settings were tried
        counts = collections.Counter(seeds[row] for rows in runs_of for row in rows)
        place = {seed: number for number, (seed, _) in enumerate(counts.most_common())}
        runs_of = [sorted(rows, key=lambda row: place[seeds[row]]) for rows in runs_of]
    sample, best, finalists, places = select(name, [gains[rows] for rows in runs_of])
    if len(settings) > 1 and len(places) < 2:
        raise InputError(
            f"{name}{where} has too few runs to score the best of its {len(settings):,} settings fairly, since the "
            "run that picks a setting flatters it. Run the best setting on two more seeds"
        )
    orders = {tuple(seeds[row] for row in runs_of[number]) for number in finalists} if seeds else set()
    own_seeds = [order[place] for order in orders for place in places] if len(orders) == 1 else None
    return Entry(sample, own_seeds, runs_of[best], dict(list(settings)[best]))


def _pair(entries: dict[str, Entry], paired: bool | None, where: str) -> tuple[dict[str, Entry], bool]:
    """The entries in one order of seeds, if they can be and may be, and whether they are."""
    seeds = list(dict.fromkeys(seed for entry in entries.values() for seed in entry.seeds or ()))
    short = [entry for entry in entries.values() if entry.seeds is None or len(entry.seeds) < len(seeds)]
    if paired and short:
        lacking = [seed for seed in seeds if seed not in (short[0].seeds or ())]
        raise InputError(
            f"{short[0].sample.name} lacks the seeds [{', '.join(lacking[:10])}]{where}, and candidates are paired "
            "by seed. If those runs diverged, add them with a score of NaN; otherwise judge the runs as unpaired"
        )
    if paired is False or short:
        return entries, False
    return {name: _in_order(entry, seeds) for name, entry in entries.items()}, True


def _in_order(entry: Entry, seeds: list[str]) -> Entry:
    """Two candidates whose scores vary, and yet agree at every seed, are taken to be the same runs."""
    place = {seed: number for number, seed in enumerate(entry.seeds or ())}
    gains = entry.sample.gains[[place[seed] for seed in seeds]]
    fingerprints = gains.tolist() if len(set(gains)) > 1 else []
    return replace(entry, seeds=seeds, sample=replace(entry.sample, gains=gains, fingerprints=fingerprints))
