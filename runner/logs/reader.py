"""Reads all that one trial of a script gives out, and finds the values of the names that are wanted."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from runner.logs import mlruns, printed, tensorboard
from runner.logs.patterns import Pattern, is_pattern
from runner.logs.places import Place, Places
from runner.logs.printed import Line, as_number, rounding
from runner.logs.progress import Clock, Clocks, Moment, Unit
from runner.logs.scores import has_finished
from runner.logs.settings import Setting
from runner.logs.text import names_split
from runner.logs.values import Value

MOST_LABELS = 1000

Keep = Callable[[str, float, float | None, object], None]  # takes a name, a value, its step and its source


class Length(NamedTuple):
    total: float
    unit: Unit


class Reader:
    """Its memory does not grow with what it reads."""

    def __init__(self, names: Mapping[str, str], length: Length | None = None, keep: Keep | None = None) -> None:
        """`names` maps ours to the script's. `length` is what the script was told. `keep` gets the curves."""
        self.places = {ours: Places(theirs) for ours, theirs in names.items()}
        self.length = length
        self.keep: Keep = keep or (lambda *_: None)
        self.labels: dict[str, list[str]] = {}  # all that the script gave, each with those of our names that it may be
        self.named_files: list[str] = []  # which have the last word on any name that they hold
        self.clocks = {"": Clocks(Clock(), Clock())}  # by file
        self._patterns = {ours: Pattern(theirs) for ours, theirs in names.items() if is_pattern(theirs)}
        self._hints = ["step", "iter", "epoch", *(pattern.hint for pattern in self._patterns.values())]
        self._hints += [hint for ours in names.keys() - self._patterns for hint in self.places[ours].hints]
        self._last_bar: int | None = None

    def read_text(self, text: str, file: str = "") -> None:
        """Whole lines of the output, or of a `file` that is written in the same way."""
        clocks = self.clocks.setdefault(file, Clocks(Clock(), Clock()))
        for line in printed.lines_in(text, self._hints):
            self._read_line(line, clocks, file)
        if self.length and (total := f"/{self.length.total} [") in text:  # a progress bar that was left on the screen
            counts = re.findall(rf"\| (\d+){re.escape(total)}[^\r\n]*\]\n", text)
            self._last_bar = int(counts[-1]) if counts else self._last_bar

    def read_file(self, path: Path, entries: Iterable[Value | Setting]) -> None:
        """A name may have its folder's before it, as in `validation/epoch_loss`, or a text in its row: `ema/loss`."""
        file, folder = file_of(path), "" if mlruns.metric_of(path) else path.parent.name
        clocks = self.clocks.setdefault(file, Clocks(Clock(), Clock()))
        texts, is_row_over, epoch = tuple[str, ...](), False, None
        for entry in entries:
            if isinstance(entry, Setting):
                texts = (*(() if is_row_over else texts[-9:]), *re.findall(r"^[^\W\d][\w -]*$", str(entry.value)))
                is_row_over = False
                continue
            is_row_over, (name, value, step) = True, entry
            if step is not None:
                clocks.step.tick(step, name)
            if name.lower() == "epoch":
                clocks.epoch.tick(epoch := value, name)
            own = f"{folder}/{name}" if names_split(folder) and not names_split(name) else name
            bare, marks = name, texts
            if "=" in name and (labels := re.match(r"([^/=]+=[^/]*/)+", name)):  # as in `fold=2/loss`
                bare, marks = name[labels.end() :], (labels[0][:-1], *texts)
            spellings = {own, name, bare, f"{folder}/{name}", *(f"{text}/{bare}" for text in marks)}
            wanted = [ours for ours, places in self.places.items() if places.name in spellings]
            self._ours(own)
            for ours in wanted:  # a writer that is given no step logs 0
                moment = Moment(step or None, epoch, clocks, clocks.step.highest, clocks.epoch.highest)
                self._add(ours, self.places[ours].of_row(file, marks, moment), value, 0.0, moment, step)
            if wanted:
                texts = ()
            elif own not in self.places:
                self.keep(own, value, step, file)

    def rivals(self, ours: str) -> list[Place]:
        return self.places[ours].rivals(self.named_files)

    def stopped_at(self) -> float | None:
        """The count at which it stopped, if that is well short of the length that it was told."""
        if self.length is None:
            return None
        clocks = [getattr(each, self.length.unit) for each in self.clocks.values()]
        ends = [end for end in (self._last_bar, *(clock.at_most(clock.highest) for clock in clocks)) if end is not None]
        highest = max(self._last_bar or 0, *(clock.highest for clock in clocks))
        return highest if ends and not has_finished(max(*ends, highest), self.length.total) else None

    def scored_early(self, rivals: Sequence[Place]) -> tuple[float, Length] | None:
        """When the last score was given, and the run's length, if that was well before the end."""
        units: list[Unit] = ["epoch", "step"] if self.length and self.length.unit == "epoch" else ["step", "epoch"]
        for unit in units:
            counts = [count for place in rivals if (count := _scored_at(place, unit)) is not None]
            if counts:
                highest = max(getattr(self.clocks[place.file], unit).highest for place in rivals)
                is_told = self.length and self.length.unit == unit
                length = self.length if self.length and is_told else Length(highest, unit)
                return None if has_finished(max(counts), length.total) else (max(counts), length)
        return None

    def _read_line(self, line: Line, clocks: Clocks, file: str) -> None:
        form, numbers, step, epoch = line.form, line.numbers, None, None
        if form.step is not None and (step := _as_count(numbers[form.step])) is not None:
            clocks.step.tick(step, form.text[:200])
        if form.epoch is not None and (epoch := _as_count(numbers[form.epoch])) is not None:
            clocks.epoch.tick(epoch, form.text[:200])
        if len(form.pairs) <= len(form.parts):
            for places in self.places.values():
                places.note_heading(line)
        for pair in form.pairs:
            label, text = line.label(pair), numbers[pair.number]
            if (value := as_number(text)) is None:
                continue
            wanted = self.labels.get(label)
            if wanted is None:
                wanted = self._ours(label)
            for ours in wanted:
                is_prose = not pair.has_sign and text.isdecimal()  # as in "no better val_loss 3 epochs in a row"
                if not is_prose or label == self.places[ours].name:
                    moment = Moment(step, epoch, clocks, clocks.step.highest, clocks.epoch.highest)
                    place, is_bar = self.places[ours].of_pair(file, line, pair, label, moment)
                    self._add(ours, place, value, rounding(text), moment, step, is_bar)
            if pair.has_sign and not wanted and label not in self.places:
                self.keep(label, value, step, file)
        for ours, pattern in self._patterns.items():
            if found := pattern.last(line.text):
                moment = Moment(step, epoch, clocks, clocks.step.highest, clocks.epoch.highest)
                self._add(ours, self.places[ours].of_pattern(file, line), *found, moment, step)

    def _add(
        self,
        ours: str,
        place: Place,
        value: float,
        rounding: float,
        moment: Moment,
        step: float | None,
        is_bar: bool = False,
    ) -> None:
        if place.add(value, rounding, moment, is_bar=is_bar) and place.is_whole:
            self.keep(ours, value, step, place)

    def _ours(self, label: str) -> list[str]:
        wanted = [ours for ours, places in self.places.items() if places.takes(label)]
        if len(self.labels) >= MOST_LABELS and label not in self.labels:
            del self.labels[next(iter(self.labels))]
        self.labels[label] = wanted
        return wanted


def file_of(path: Path) -> str:
    """What stands for a log in `model.logs`. A folder's event files are one log, and so are MLflow's runs."""
    if metric := mlruns.metric_of(path):
        return str(path.parents[metric.count("/") + 3])
    return str(path.with_name("*tfevents*") if tensorboard.is_log(path.name) else path)


def _scored_at(place: Place, unit: Unit) -> float | None:
    """A file's steps may count evaluations."""
    if place.moment is None or (place.file and unit == "step" and place.at_every_step and place.count > 1):
        return None
    return place.moment.at_most(unit)


def _as_count(text: str) -> float | None:
    count = as_number(text)
    return count if count is not None and 0 <= count < 2**53 else None
