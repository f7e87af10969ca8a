"""Each reading of a score that is missing or in doubt, with what a user would set to choose it."""

import difflib
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from runner.logs import printed
from runner.logs.patterns import is_pattern, pattern_for
from runner.logs.places import Place, is_settled, last_value
from runner.logs.printed import GAP, Line, as_number
from runner.logs.reader import Reader
from runner.logs.scores import is_higher_better
from runner.logs.text import SPLITS

MOST_OFFERED = 6  # names, and places of each
MOST_FORMS = 2000
_VALIDATION = re.compile(r"(?<![a-z])(val|valid|validation|dev|eval)(?![a-z])", re.IGNORECASE)

Read = Callable[[Mapping[str, str]], Reader]  # reads the trial's output and files again, for these names


class Offer(NamedTuple):
    place: Place
    value: float
    name: str | None  # or a pattern. None if there is no way to ask for it
    needs_file: bool = False  # whether `model.logs` must name its file


def last_of_each_form(texts: Iterable[str]) -> list[Line]:
    lines: dict[tuple[str, ...], Line] = {}
    for line in (line for text in texts for line in printed.lines_in(text, [""]) if line.numbers):
        lines.pop(key := (line.form.text, *line.parts), None)
        lines[key] = line
        if len(lines) > MOST_FORMS:
            del lines[next(iter(lines))]
    return list(lines.values())


def offers_for(name: str, rivals: Sequence[Place], lines: Sequence[Line]) -> Iterator[Offer]:
    if is_settled(rivals):
        yield Offer(rivals[0], last_value(rivals), _lasting(name, rivals, lines))
        return
    for place in rivals[:MOST_OFFERED]:
        if place.printed and place.printed[1] and (not place.file or place.ends_of_numbers_beside()):
            yield from _in_line(place, lines)
        elif sum(each.file == place.file for each in rivals) == 1:
            yield Offer(place, place.values[-1], name, needs_file=True)
        elif place.printed:
            yield from _in_line(place, lines)
        else:
            others = {text for each in rivals if each is not place for text in each.remark}
            text = next((text for text in place.remark if text not in others), None)
            yield Offer(place, place.values[-1], text and f"{text}/{name}", needs_file=True)


def other_names(wanted: str, maximize: bool, read: Read, lines: Sequence[Line]) -> Iterator[tuple[str, Offer]]:
    """For a name that is missing: the labels that may be meant, likeliest first, each with an offer."""
    labels = [*read({}).labels, *(line.label(pair) for line in lines for pair in line.form.pairs)]
    labels = [label for label in dict.fromkeys(labels) if not is_pattern(label)]
    near = difflib.get_close_matches(wanted, labels, cutoff=0.8)
    scores = [label for label in labels if is_higher_better(label) is not None]
    fitting = [label for label in scores if is_higher_better(label) == maximize]
    if not any(map(is_of_validation, fitting)):
        fitting += filter(is_of_validation, scores)
    likely = sorted(dict.fromkeys([*near, *fitting]) or scores or labels[::-1], key=lambda x: not is_of_validation(x))
    likely = [wanted] if wanted in labels else likely[:MOST_OFFERED]
    reader = read({f"{GAP}{label}": label for label in likely})
    for label in likely:
        yield from ((label, offer) for offer in offers_for(label, reader.rivals(f"{GAP}{label}"), lines))


def is_of_validation(label: str) -> bool:
    return bool(_VALIDATION.search(label))


def _in_line(place: Place, lines: Sequence[Line]) -> Iterator[Offer]:
    """Its own number, each that is beside it, and the ratio of two that a slash parts."""
    assert place.printed
    line, pair = place.printed
    assert pair
    for index, end in enumerate([pair.end, *place.ends_of_numbers_beside()], pair.number):
        value, is_ratio = as_number(line.numbers[index]), line.form.text.endswith(f"{GAP}/{GAP}", 0, end)
        if is_ratio:
            above = as_number(line.numbers[index - 1])
            value = above / value if value and above is not None else None
        if value is not None:
            yield Offer(place, value, pattern_for(line, pair, end, lines, is_ratio=is_ratio))


def _lasting(name: str, rivals: Sequence[Place], lines: Sequence[Line]) -> str:
    """A word before a label may be another in the next trial, as in `schedule: cosine val_loss: 1`."""
    *before, word = name.split(" ")
    line, pair = rivals[0].printed or (None, None)
    if not (before and line and pair) or before[0].lower() in SPLITS or len(rivals) > 1:
        return name
    start = line.form.text.rfind(word, pair.start, pair.end)
    return (start >= 0 and pattern_for(line, pair._replace(start=start), pair.end, lines)) or name
