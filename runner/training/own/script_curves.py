"""Turns the values that a script gives out into curves. Memory and disk stay small, however many there are."""

import re
import time
from collections.abc import Mapping
from dataclasses import dataclass

from runner.records.points import is_name
from runner.training.own.curves import LAST_STEP, MOST_NAMES, CurveWriter

DENSE_POINTS = 10_000  # a curve keeps this many, then as many of every second one, then of every fourth, and so on


@dataclass
class Series:
    """The values of one name so far."""

    name: str  # under which they are stored
    source: object  # of its curve
    value: float = 0.0  # the last, from any source
    step: int = -1
    count: int = 0
    waiting: float | None = None  # the curve's last value, if that has not been written
    written: float | None = None  # the last that has


class ScriptCurves:
    def __init__(self, writer: CurveWriter, ours: Mapping[str, str], *, has_our_rates: bool) -> None:
        """The names in `ours` always have room. The script's rate is the curve `lr`, unless it follows our rates."""
        self._prefix = "script/" if has_our_rates else ""
        self.writer = writer
        self._ours = ours
        self._series: dict[str, Series] = {}
        self._now = time.time()

    def add(self, name: str, value: float, step: float | None, source: object) -> None:
        """A name's curve comes from the first source that has one."""
        if name == "learning_rate":
            name = "lr"
        if (series := self._series.get(name)) is None:
            if name not in self._ours and len(self._series) >= MOST_NAMES - len(self._ours):
                return
            series = self._series[name] = Series(name if name in self._ours else self._stored_name(name), source)
        series.value = value
        if series.source != source:
            if series.written is not None:
                return
            series.source, series.step, series.count, series.waiting = source, -1, 0, None
        if series.count == 1 and series.waiting is not None:  # the first was not the only one after all
            self._write(series, series.step, series.waiting)
        series.step = min(series.step + 1 if step is None else max(int(step), 0), LAST_STEP - 1)
        if _is_kept(series.count) and (series.count or step is not None):
            self._write(series, series.step, value)
        else:
            series.waiting = value
        series.count += 1

    def flush_if_due(self) -> None:
        self._now = time.time()
        if self.writer.is_due(self._now):
            self.writer.flush()

    def finish(self, last_step: int, scores: Mapping[str, float]) -> None:
        """End each curve with its score. A value that was given once, and with no step, is that of the run's end."""
        for name, series in self._series.items():
            score = scores.get(name, series.value)
            if series.written is None:
                self._write(series, last_step, score)
            elif series.waiting is not None:
                self._write(series, series.step, series.waiting)
            if repr(series.written) != repr(score):
                self._write(series, series.step + 1, score)
        self.writer.flush()

    @property
    def last_values(self) -> dict[str, float]:
        return {series.name: series.value for series in self._series.values() if series.name}

    def _write(self, series: Series, step: int, value: float) -> None:
        if series.name:
            self.writer.add(series.name, step, value, self._now)
        series.waiting, series.written = None, value

    def _stored_name(self, label: str) -> str:
        """Empty, if it cannot be stored."""
        if label in ("lr", "momentum"):
            return self._prefix + label
        return name if is_name(name := re.sub(r"[^\w\-. :/]", "_", label)) else ""


def _is_kept(index: int) -> bool:
    """
    >>> [sum(map(_is_kept, range(count))) for count in (10_000, 30_000, 70_000)]
    [10000, 20000, 30000]
    """
    stride = 1 << ((index // DENSE_POINTS + 1).bit_length() - 1)
    return index % stride == 0
