"""The named numbers that a script gave out: the last of each name is its score, and the earlier ones are its curve."""

import re
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from runner.training.curves import LAST_STEP, MOST_NAMES, CurveWriter, is_name
from runner.training.printed import Value

DENSE_POINTS = 10_000  # a curve keeps this many, then as many of every second one, then of every fourth, and so on
_SPLITS = ("val/", "test/", "train/")


@dataclass
class Series:
    """The values of one name so far."""

    source: str  # of its curve
    value: float = 0.0  # the last, from any source
    step: int = -1
    count: int = 0
    waiting: tuple[int, float] | None = None  # the curve's last step and value, if they have not been written
    has_steps: bool = False  # whether the script gave any
    spellings: set[str] = field(default_factory=set)


class Readings:
    """Memory and disk stay small however much is read: names are limited in number, and a long curve is thinned."""

    def __init__(self, curves: CurveWriter, names: Mapping[str, str]) -> None:
        """`names` maps ours to the script's, for those that must be found."""
        self.curves = curves
        self.names = names
        self.series: dict[str, Series] = {}
        self.seen: dict[str, list[str]] = {}  # the script's names, each with those under which it is kept

    def add(self, values: Iterable[Value], source: str) -> None:
        """A name's curve comes from the first source that has it, and its score from the last."""
        now = time.time()
        for theirs, value, step in values:
            for name in self.seen.get(theirs) or self._learn(theirs, source):
                series = self.series[name]
                if series.source == source:
                    self._extend(name, series, value, step, now)
                else:
                    series.waiting = series.step + 1, value
                series.value = value
        if self.curves.is_due(now):
            self.curves.flush()

    def finish(self, last_step: int) -> None:
        """End each curve with its last value. One that was given once, and with no step, is that of the run's end."""
        for name, series in self.series.items():
            if series.waiting:
                step, value = series.waiting
                is_lone = series.count == 1 and not series.has_steps
                self.curves.add(name, last_step if is_lone else step, value, time.time())
        self.curves.flush()

    @property
    def scores(self) -> dict[str, float]:
        """Other names, such as `epoch`, have only their curves."""
        scored = [name for name in self.series if name in self.names or name.startswith(_SPLITS)]
        return {name: self.series[name].value for name in scored}

    @property
    def warnings(self) -> list[str]:
        found = []
        for name, theirs in self.names.items():
            if name in self.series and len(spellings := self.series[name].spellings) > 1:
                listed = " and ".join(map(repr, sorted(spellings)))
                found.append(f"{theirs!r} fits {listed}, and the last of them is {name}. Name one in model.scores")
        return found

    def _extend(self, name: str, series: Series, value: float, step: int | None, now: float) -> None:
        if series.count == 1 and series.waiting:  # the first was not the only one after all
            self.curves.add(name, *series.waiting, now)
        series.step = min(series.step + 1 if step is None else max(step, 0), LAST_STEP - 1)
        series.has_steps |= step is not None
        may_be_lone = series.count == 0 and step is None
        if _is_kept(series.count) and not may_be_lone:
            self.curves.add(name, series.step, value, now)
            series.waiting = None
        else:
            series.waiting = series.step, value
        series.count += 1

    def _learn(self, theirs: str, source: str) -> list[str]:
        """A name may have words before it, so "final val_loss" is a val_loss."""
        names = [ours for ours, wanted in self.names.items() if f" {theirs}".endswith(f" {wanted}")]
        if not names and len(self.seen) < MOST_NAMES - len(self.names):
            names = [name for name in [_own_name(theirs)] if is_name(name) and name not in self.names]
        for name in names:
            self.series.setdefault(name, Series(source))
        if len(self.seen) < MOST_NAMES:
            self.seen[theirs] = names
            for name in names:
                self.series[name].spellings.add(theirs)
        return names


def _own_name(theirs: str) -> str:
    last_word = theirs.rpartition(" ")[2]
    name = last_word if re.search("[_/]", last_word) else theirs
    if name in ("lr", "momentum"):  # those are the curves of our own schedules
        return f"script/{name}"
    return re.sub(r"[^\w\-. :/]", "_", name)


def _is_kept(index: int) -> bool:
    """
    >>> [sum(map(_is_kept, range(count))) for count in (10_000, 30_000, 70_000)]
    [10000, 20000, 30000]
    """
    stride = 1 << ((index // DENSE_POINTS + 1).bit_length() - 1)
    return index % stride == 0
