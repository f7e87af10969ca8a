"""Dates and times of day: reading them, and the features that they give."""

import re
import warnings

import numpy as np
import pandas as pd

from runner.data.messages import Fault
from runner.data.schema import Spelling
from runner.settings import Array

DAY = 86400
PERIODS = {"year": 365.2425 * DAY, "week": 7 * DAY, "day": DAY}
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
YEAR_LAST = r"^(\d\d?)[-/.] ?(\d\d?)[-/.] ?(\d{4}|\d\d)\b"
DATE = re.compile(
    rf"{YEAR_LAST}|(1[6-9]|2[01])\d\d([-/.]\d\d?[-/.]\d\d?(\D|$)|-\d\d$)"
    rf"|([a-z]+,? )?(\d\d?\w*\.?[- ]{_MONTH},?[- ]\d\d|{_MONTH} (\d\d?\w*,? )?\d{{4}})",
    re.IGNORECASE,
)
CLOCK = re.compile(r"([01]?\d|2[0-3])(:[0-5]\d(:[0-5]\d(\.\d+)?)?|(\.[0-5]\d){2})( ?[ap]m)?$", re.IGNORECASE)


def read_times(texts: list[str], where: str, day_first: bool | None, known: Spelling) -> tuple[Array, Spelling] | None:
    """Seconds since 1970 in UTC, or since midnight, with NaN where a text is neither. None if most do not look it."""
    some = texts[:: len(texts) // 200 + 1]
    dates, clocks = (sum(bool(pattern.match(text)) for text in some) for pattern in (DATE, CLOCK))
    if 2 * max(dates, clocks) <= len(some):
        return None
    cells, spelling = pd.Series(texts, dtype="string"), Spelling()
    if clocks > dates or (clocks == dates and any(".00" in text for text in some)):  # 18.00.00 is no date
        return _seconds("1970-01-01 " + cells.str.replace(r"^(\d+)\.(\d+)\.", r"\1:\2:", regex=True)), spelling
    if (year_last := cells.str.contains(YEAR_LAST.replace("(", "(?:"))).any():
        first, second = (
            cells[year_last].str.replace(f"{YEAR_LAST}.*", n, regex=True).astype(int) for n in (r"\1", r"\2")
        )
        if day_first is None and max(first.max(), second.max()) > 12:
            day_first = bool(first.max() > 12)
        if day_first is None:
            day_first = known.get("day_first")
        if day_first is None and (first != second).any():
            example = cells[year_last][first != second].iloc[0]
            problem = f"{where} holds {example!r}: set data.day_first=true if the day comes first, or else false"
            raise Fault(problem, day_first=True)
        spelling = Spelling() if day_first is None else Spelling(day_first=day_first)
        ordered = cells.str.replace(YEAR_LAST, r"\3-\2-\1" if day_first else r"\3-\1-\2", regex=True)
        ordered = ordered.str.replace(r"^([0-5]\d-)", r"20\1", regex=True).str.replace(r"^(\d\d-)", r"19\1", regex=True)
        cells = cells.mask(year_last, ordered.where(ordered.str.contains(r"^\d+-(?:0?\d|1[012])-")))
    return _seconds(cells.where(cells.str.contains(r"\d\d\D+\d|\d\D+\d\d", na=False))), spelling


def _seconds(cells: pd.Series) -> Array:
    times = pd.to_datetime(cells, format="ISO8601", utc=True, errors="coerce").dt.as_unit("us")
    if times.isna().any():  # slower, but it knows the names of months, and a.m. and p.m.
        with warnings.catch_warnings(action="ignore"):
            rest = pd.to_datetime(cells[times.isna()], format="mixed", utc=True, errors="coerce")
        times = times.fillna(rest.dt.as_unit("us"))
    return np.asarray((times - pd.Timestamp(0, tz="UTC").as_unit("us")).dt.total_seconds(), np.float64)


def parts_of(seconds: Array) -> list[str]:
    """The features that these times give: the time itself, and its place in each cycle that it goes round."""
    known = seconds[~np.isnan(seconds)]
    if known.min() >= 0 and known.max() < DAY:
        return ["day sin", "day cos"]
    steps = {"year": known // DAY, "week": known // DAY % 7, "day": known % DAY}
    cycles = [name for name, period in PERIODS.items() if np.ptp(known) > 0.9 * period and np.ptp(steps[name])]
    return ["time", *(f"{name} {wave}" for name in cycles for wave in ("sin", "cos"))]


def part(seconds: Array, name: str) -> Array:
    if name == "time":
        return seconds / DAY
    cycle, wave = name.split()
    angle = 2 * np.pi * (seconds % PERIODS[cycle]) / PERIODS[cycle]
    return np.asarray((np.sin if wave == "sin" else np.cos)(angle)).round(9)  # or scaling would blow up sin π
