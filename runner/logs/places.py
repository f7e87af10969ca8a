"""The places where a script gives one name, and which of them holds its score.

A place is a file, or a kind of line. Lines are of one kind if they have the same words before the name, apart from
the labels of other numbers: `[train] loss=1` and `[eval] loss=2` are two places. So are the lines of two ranks or
folds, and those under two headings such as `--- test ---`.
"""

import functools
import math
import re
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from runner.logs.printed import LEVELS, Line, Pair
from runner.logs.progress import Moment
from runner.logs.text import SPLITS, names_split
from runner.logs.values import STEP_NAMES

KEPT_VALUES = 10_000  # the latest of a place, and so the most that a summary can average
MOST_PLACES = 50
NEARBY = 300  # characters on either side of a pair that can bear on it
SAME = 1e-5  # a file may hold a value as a float32
FINAL = frozenset(["final", "last"])

_SPLITS = frozenset(SPLITS)
_IGNORED = frozenset([*LEVELS, *STEP_NAMES, "epoch"])
_AT_THE_START = frozenset(["initial", "before", "sanity", "untrained"])
_ANOTHER_SCORE = re.compile(  # a word that makes it one, where it is in the label
    "best|(min|max)(imum)?|lowest|highest|prev(ious)?|old|ema|smoothed|baseline|target|train(ing)?", re.IGNORECASE
)
_WORD = re.compile(r"(?<![\w\0?/])[^\W\d][\w/]*+(?P<label>['\"]?\s*[:=]\s*['\"]?(?:[\w.]+\(\[?)?[\0?])?")
_FOLD = re.compile(r"\W*(fold\W*\d+)", re.IGNORECASE)
_BESIDE = re.compile(  # but no spread, time, progress bar or count of something, as in "3 epochs"
    r"%?(?:/|(?!\s*(?:±|\+/?-))[^\w\0'\"{}]*(?:(?:to|vs\.?|of) )?(?!\0(?:\w|%\s*\||\s[^\W\d]\w*\b(?!\s*[:=]))))\0"
)


class Context(NamedTuple):
    """What stands around a pair in its line."""

    before: tuple[str, ...]  # the words that are no labels, and any later one that names a split
    after: tuple[str, ...]  # such as "saved"
    labels: tuple[str, ...]
    is_bar: bool  # whose states repeat a value


@dataclass(eq=False)
class Place:
    file: str  # empty for printed output
    words: Sequence[str] = ()
    remark: Sequence[str] = ()  # the words after its last value, or the texts in its row
    is_whole: bool = True  # whether its label is the name, with no other word before it
    values: list[float] = field(default_factory=list)  # the latest, after the lowest and highest of any earlier
    count: int = 0
    rounding: float = 0.0  # of the last value
    moment: Moment | None = None  # the same
    at_every_step: bool = True  # whether its steps go up by one, as they do if they count evaluations
    printed: tuple[Line, Pair | None] | None = None  # its last value

    def add(self, value: float, rounding: float, moment: Moment, *, is_bar: bool = False) -> bool:
        """False if that only repeats the last value, as a progress bar or a closing summary does."""
        before = self.moment
        is_new = True
        if before and (is_bar or (before.is_known and not moment.is_after(before))):
            is_new = not _is_close(value, self.values[-1], max(rounding, self.rounding))
        if is_new:
            self.at_every_step &= not before or moment.step == (before.step or 0) + 1
            self.values.append(value)
            self.count += 1
            if len(self.values) > 2 * KEPT_VALUES:
                earlier = list(filter(math.isfinite, self.values[:-KEPT_VALUES])) or [math.nan]
                self.values[:-KEPT_VALUES] = min(earlier), max(earlier)
        if is_new or rounding <= self.rounding:
            self.values[-1], self.rounding = value, rounding
        if is_new or moment.is_known:
            self.moment = moment
        return is_new

    def ends_as(self, other: "Place") -> bool:
        return _is_close(self.values[-1], other.values[-1], max(self.rounding, other.rounding))

    def ends_within(self, other: "Place") -> bool:
        return any(_is_close(self.values[-1], value, max(self.rounding, other.rounding)) for value in other.values)

    def ends_of_numbers_beside(self) -> list[int]:
        """In the form of its last line: the 0.25 of `0.9 (0.25)`, or of `0.3 -> 0.25`."""
        if not self.printed or not (pair := self.printed[1]):
            return []
        line, ends = self.printed[0], [pair.end]
        while (match := _BESIDE.match(line.form.text, ends[-1])) and ":" not in line.numbers[pair.number + len(ends)]:
            ends.append(match.end())
        return ends[1:]


class Places:
    def __init__(self, name: str) -> None:
        self.name = name
        self.names_split = names_split(name)
        self._places: dict[Hashable, Place] = {}
        self._in_line: tuple[Line | None, int] = None, 0
        self._fold = self._split = ""  # of the latest headings

    @property
    def hints(self) -> list[str]:
        """A line that bears on this name holds one of these."""
        return [self.name.lower(), "fold", *(() if self.names_split else SPLITS)]

    def note_heading(self, line: Line) -> None:
        if fold := _FOLD.match(line.text):
            self._fold = fold[1]
        elif not (self.names_split or line.numbers):
            self._split = next((word for word in re.findall(r"\w+", line.text.lower()) if word in SPLITS), self._split)

    def takes(self, label: str) -> bool:
        """Whether it may be this name, perhaps with words before it. `Best NAME` is another."""
        words, space, rest = label.rpartition(f" {self.name}")
        return label == self.name or bool(space and not rest and not any(map(_ANOTHER_SCORE.fullmatch, words.split())))

    def of_pair(self, file: str, line: Line, pair: Pair, label: str, moment: Moment) -> tuple[Place, bool]:
        """Its place, and whether it is in a progress bar."""
        form = line.form.text
        context = _context(form[max(pair.start - NEARBY, 0) : pair.start], form[pair.end : pair.end + NEARBY])
        self._in_line = line, self._in_line[1] + 1 if self._in_line[0] is line else 0
        prefix = () if label == self.name else tuple(label.removesuffix(self.name).lower().split())
        others = () if self.names_split else context.labels  # `loss=1 lr=0.1` and `loss=2 acc=0.9` are two things
        words = (*context.before, *prefix)
        heading = self._fold, self._split if _SPLITS.isdisjoint(words) else ""
        key = prefix, others, self._in_line[1], heading, *line.parts
        place = self._place(file, words, context.after, moment, key)
        place.is_whole = FINAL.issuperset(prefix)
        place.printed = line, pair
        return place, context.is_bar

    def of_pattern(self, file: str, line: Line) -> Place:
        place = self._places.get(file) or self._places.setdefault(file, Place(file))
        place.printed = line, None
        return place

    def of_row(self, file: str, texts: tuple[str, ...], moment: Moment) -> Place:
        return self._place(file, (), texts, moment, None)

    def rivals(self, files: Sequence[str] = ()) -> list[Place]:
        """Those that could hold the score, the longest first. Any in `files` are the only ones."""
        places = list(self._places.values())
        places = [each for each in places if each.file in files] or places
        places = [each for each in places if _AT_THE_START.isdisjoint(each.words)] or places
        if not any(each.is_whole for each in places):
            return []
        longest = max(places, key=lambda each: (each.count, bool(each.file)))
        return [longest, *(each for each in places if each is not longest and not self._is_part(each, longest))]

    def _is_part(self, place: Place, longest: Place) -> bool:
        """Whether it ends at an earlier value of the longest, as a checkpoint's log or a note of the best does.

        Among the many values of a bare `loss`, one may well be equal by chance.
        """
        is_copy = self.names_split and place.count < longest.count and FINAL.isdisjoint(place.words)
        return is_copy and not place.ends_as(longest) and place.ends_within(longest)

    def _place(self, file: str, words: tuple[str, ...], remark: tuple[str, ...], now: Moment, key: Hashable) -> Place:
        """A remark sets a value apart only from one of the same step: `val_loss=1 (saved)` goes on with the curve."""
        key = file, words, key
        place = self._places.get(key)
        if place and place.moment and remark != place.remark and not now.is_after(place.moment):
            key = key, remark
            place = self._places.get(key)
        if place is None:
            if len(self._places) >= MOST_PLACES:
                del self._places[min(self._places, key=lambda each: self._places[each].count)]
            place = self._places[key] = Place(file, words)
        place.remark = remark
        return place


def is_settled(rivals: Sequence[Place]) -> bool:
    """Whether they give one score."""
    return bool(rivals) and all(each.ends_as(rivals[0]) and not each.ends_of_numbers_beside() for each in rivals)


def last_value(rivals: Sequence[Place]) -> float:
    return most_exact(rivals).values[-1]


def most_exact(rivals: Sequence[Place]) -> Place:
    """Printing rounds."""
    return min(rivals, key=lambda place: place.rounding)


@functools.lru_cache(maxsize=1000)
def _context(before: str, after: str) -> Context:
    is_bar = bool(re.search(r"%\||━|it/s|s/it", before + after))
    free, labels = (list[str](), list[str]()), list[str]()
    for side, text in zip(free, (before, "" if is_bar else after), strict=True):
        for word in _WORD.finditer(text.lower()):
            (labels if word["label"] else side).append(re.split(r"[^\w/]", word[0])[0])
    splits = [word for word in free[1] if word in SPLITS]
    words = [word for word in [*free[0], *splits] if word not in _IGNORED]
    return Context(tuple(words), tuple(free[1]), tuple(label for label in labels if label not in _IGNORED), is_bar)


def _is_close(one: float, other: float, rounding: float) -> bool:
    return math.isclose(one, other, rel_tol=SAME, abs_tol=1.001 * rounding) or (math.isnan(one) and math.isnan(other))
