"""A pattern says which printed number is the score, where its label alone cannot."""

import functools
import math
import re
from collections.abc import Iterator, Sequence

from runner.logs.printed import GAP, NUMBER, Line, Pair, as_number, rounding
from runner.logs.text import SPLITS

SLOT, RATIO = "{}", "{}/{}"


class Pattern:
    """`{}` is the number, `{}/{}` a ratio, `*` as little as will match, a space any spaces, and a first `^` the start.

    >>> Pattern("Loss: * ({})").last("Time: 3 (2)  Loss:0.9 ( 0.25)"), Pattern("right {}/{}").last("right 1/4")
    ((0.25, 0.005), (0.25, 0.0))
    """

    def __init__(self, text: str) -> None:
        first, *others = map(_as_regex, text.removeprefix("^").split("*"))
        start = r"(?<!\w)" if re.match(r"\w", text) else ""
        if text.startswith("^"):
            start = r"^\s*"
        self.regex = re.compile(start + first + "".join(f"(?>.*?{part})" for part in others))
        self.hint = max(re.split(r"[\s*^]|\{\}", text.lower()), key=len)  # that each line which it matches holds

    def last(self, line: str) -> tuple[float, float] | None:
        """The value, and how far rounding may have moved it."""
        for match in reversed(list(self.regex.finditer(line))):
            numbers = [number for text in match.groups() if (number := as_number(text)) is not None]
            if len(numbers) == self.regex.groups == 1:
                return numbers[0], rounding(match[1])
            if len(numbers) == 2:
                return numbers[0] / numbers[1] if numbers[1] else math.nan, 0.0
        return None


def is_pattern(name: str) -> bool:
    return SLOT in name


def has_one_slot(pattern: str) -> bool:
    return pattern.replace(RATIO, SLOT).count(SLOT) == 1


def pattern_for(line: Line, pair: Pair, end: int, others: Sequence[Line], *, is_ratio: bool = False) -> str | None:
    """The plainest one for the number that ends at `end` in the line's form, at or after that of `pair`.

    `others` are the last lines of each form, in order. It should match no other kind of line, and must not match later.
    """
    form = line.form.text
    number = form.count(GAP, 0, end - 1)
    own = Pattern(RATIO if is_ratio else SLOT).last("/".join(line.numbers[number - is_ratio : number + 1]))
    strays = {}
    parts = [each for each in line.form.pairs if each.number in line.form.parts and each.end <= pair.start]
    prefix = "".join(f"{_loosely(form[each.start : each.end - 1])}{line.numbers[each.number]} * " for each in parts)
    candidates = list(_candidates(form, pair.start, end, is_ratio))
    for text in [prefix + candidates[0], *candidates]:
        pattern = Pattern(text)
        matched = [each for each in others if pattern.last(each.text)]
        if matched and repr(pattern.last(matched[-1].text)) == repr(own):
            kinds = {_words(each.form.text) for each in matched}
            strays[text] = len(kinds - {_words(form)}) + len(pattern.regex.findall(line.text)) - 1
    return min(strays, key=lambda text: strays[text], default=None)


def _candidates(form: str, start: int, end: int, is_ratio: bool) -> Iterator[str]:
    """From the label to the number, and then with one word more from before or after."""
    slot = form.rindex(GAP, 0, end - 1) if is_ratio else end - 1
    closing = re.match(r"%?\s*[)\]]|%|", form[end:])
    assert closing
    core = _loosely(form[start:slot]) + (RATIO if is_ratio else SLOT) + closing[0]
    before, after = form[:start], form[end + closing.end() :]
    yield core
    words = [word for word in re.finditer(r"\S+", before) if _words(word[0])][:-20:-1]
    for word in sorted(words, key=lambda word: set(_words(word[0])).isdisjoint(SPLITS)):
        rest = before[word.start() :]
        yield _loosely(rest) + core if GAP not in rest else f"{_loosely(word[0].partition(GAP)[0] or word[0])} * {core}"
    for word in re.findall(r"[^\W\d]\w*", after)[:20]:
        yield f"{core} * {word}"
    yield f"^{_loosely(before).lstrip()}{core}"


def _loosely(form: str) -> str:
    return re.sub(r"\s+", " ", form.replace(SLOT, "*").replace(GAP, "*"))


@functools.lru_cache(maxsize=1000)
def _words(form: str) -> tuple[str, ...]:
    return tuple(re.findall(r"(?<![\w\0?/])[^\W\d]\w*", form.lower()))


def _as_regex(part: str) -> str:
    literals = (r"\s*".join(map(re.escape, text.split(" "))) for text in part.split(SLOT))
    return rf"\s*(?<![\w.])((?>{NUMBER}))\s*".join(literals)
