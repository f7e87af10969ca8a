"""Finds the labelled numbers in what a script prints: JSON, Python dicts, `name=value`, `name: value`, `name value`.

A script prints the same few lines again and again, with other numbers. So the numbers are cut out of each line, and
what is left, its *form*, is parsed once.
"""

import functools
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import IO, NamedTuple

from runner.logs.values import STEP_NAMES

BLOCK_BYTES = 1 << 16  # read at a time. A longer line is read in parts, so memory does not grow with the output
LONGEST_FORM = 2000  # that is kept for the next line
GAP = "\0"  # in a form, where a number was
NUMBER = r"[-+]?(?:\.?\d+(?:[.,:]\d+)*(?:\.?[eE][-+]?\d+)?|(?i:nan|inf(?:inity)?)(?!\w))"  # or a time, or a version
LEVELS = ("debug", "info", "warning")  # of a logger, which are no part of a label
PARTS = ("rank", "worker", "fold", "seed", "class", "task")  # whose numbers set values apart that are no curve

_NUMBERS = re.compile(rf"(?<!\w)({NUMBER})")
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d+)?")
_WORD = r"[^\W\d]\w{0,80}+ (?: [-/.@][\w\0]{1,80}+ ){0,8}+"
_TOKEN = re.compile(
    rf"""
    (?: (?P<quote>['"]) (?P<quoted> [^'"]{{1,200}}+ ) (?P=quote)
      | (?<![\w\0\\/]) (?<![-\w\0]-) (?<![\w\0]\.)      # which would make it part of a path, or a flag
        (?P<bare> (?: (?<!=) {_WORD} [ ] ){{0,2}} {_WORD} )    # with the words before it, as in "train loss"
    )
    (?: [ \t]*+ (?P<group> :[ ]?\{{ )
      | (?: [ \t]*+ (?P<sign> [:=] ) [ \t]*+ ['"]? (?: [A-Za-z][\w.]{{0,20}}+ \(\[? )?    # as in tensor(0.5)
          | [ \t]*+ [:=]? [ \t]*+ \[ [ ]*+ | [ \t]*+ [|│┃] [ \t]*+ | [ \t]++ (?: (?:tf\.)?[Tt]ensor \(\[? )?
        )
        (?P<number>\0) (?! \w | -\0 | [-./\\][^\W\d] )  # which would make it a size, a date or part of a path
    )
    | (?P<brace> [{{}}] )
    """,
    re.VERBOSE,
)
_SIGNED_NUMBER = re.compile(r"""[:=][ \t]*+['"]?(?:[A-Za-z][\w.]{0,20}+\(\[?)?[-+]?(?:\.?\d|(?i:nan|inf))""")
_ESCAPE = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")  # a terminal's colours and moves
_UP_TO_A_GAP = re.compile(rb".*[^:=\s][ \t](?![:=\s]|$)|.*,", re.DOTALL)


class Pair(NamedTuple):
    """A label and its number, in a form."""

    label: str  # one in an inner dict has the names of the dicts around it, as in val/loss
    number: int  # its place among the line's numbers
    start: int  # of the label, in the form
    end: int  # of the number
    has_sign: bool  # : or =. Without one, prose looks the same


class Form(NamedTuple):
    text: str
    pairs: Sequence[Pair]
    step: int | None  # its place among the line's numbers
    epoch: int | None
    parts: Sequence[int]


class Line(NamedTuple):
    text: str
    form: Form
    numbers: Sequence[str]

    @property
    def parts(self) -> list[str]:
        """The numbers of its rank, its fold and the like."""
        return [self.numbers[place] for place in self.form.parts]

    def label(self, pair: Pair) -> str:
        """With any numbers of its own, as in acc@1."""
        if GAP not in pair.label:
            return pair.label
        own = reversed(self.numbers[: pair.number])
        return re.sub(GAP, lambda _: next(own, "")[::-1], pair.label[::-1])[::-1]


class Output:
    """Reads a file while a script writes it."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._rest = file, b""

    def read(self) -> str | None:
        """The next block's whole lines, or None if nothing more has been written."""
        if not (block := self._file.read(BLOCK_BYTES)):
            return None
        text = self._rest + block
        end = max(text.rfind(b"\n"), text.rfind(b"\r")) + 1
        if not end and len(text) > BLOCK_BYTES:
            end = _place_to_part(text)
        self._rest = text[end:]
        return _as_text(text[:end])

    def rest(self) -> Iterator[str]:
        """Once nothing more will be written. The last line needs no end."""
        yield from iter(self.read, None)
        yield _as_text(self._rest)


def lines_in(text: str, hints: Iterable[str] = ()) -> Iterator[Line]:
    """Those with a number after : or =, or with one of the `hints`, which are in lower case.

    >>> (line,) = lines_in('no number\\nstep=5 train loss: 0.5 {"val": {"acc@1": 1e-1}}')
    >>> [(line.label(pair), line.numbers[pair.number]) for pair in line.form.pairs], line.numbers[line.form.step]
    ([('train loss', '0.5'), ('val/acc@1', '1e-1')], '5')
    """
    lowered = text.lower()
    present = [hint for hint in hints if hint in lowered]
    if not (present or ((":" in text or "=" in text) and _SIGNED_NUMBER.search(text))):
        return
    has_hint = re.compile("|".join(map(re.escape, present)) if present else r"\A(?!)").search
    # A progress bar ends each of its states with a carriage return, and each dict in a list has a step of its own.
    for line in text.replace("\r", "\n").replace("}, {", "}\n{").replace("},{", "}\n{").split("\n"):
        if _SIGNED_NUMBER.search(line) or has_hint(line.lower()):
            parts = _NUMBERS.split(line)
            form = GAP.join(parts[::2])
            yield Line(line, _known_form(form) if len(form) <= LONGEST_FORM else _form(form), parts[1::2])


def as_number(text: str) -> float | None:
    """
    >>> as_number("1,234.5"), as_number("0,35"), as_number("0:01:02")
    (1234.5, None, None)
    """
    try:
        return float(text)
    except ValueError:
        return float(text.replace(",", "")) if _THOUSANDS.fullmatch(text) else None


def rounding(text: str) -> float:
    """The most by which a number may differ from the one that was printed as `text`.

    A lone digit more likely lost its zeros, as 0.3 does, than the rest of the number.

    >>> rounding("0.250"), rounding("1.2e+3"), rounding("0.3")
    (0.0005, 50.0, 0.005)
    """
    digits, _, exponent = text.lower().partition("e")
    decimals = len(digits.partition(".")[2]) + (len(digits.replace(".", "").lstrip("+-0")) < 2)
    return 0.5 * math.pow(10, min(int(exponent or 0) - decimals, 300))


def last_lines(file: IO[bytes], count: int = 20) -> str:
    """As a terminal would have left them."""
    size = file.seek(0, 2)
    file.seek(max(size - 200 * count, 0))
    lines = _as_text(file.read()).rstrip().split("\n")
    return "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in lines[-count:])


def _as_text(content: bytes) -> str:
    text = content.decode(errors="replace").replace(GAP, " ")
    return _ESCAPE.sub("", text) if "\x1b" in text else text


def _form(text: str) -> Form:
    pairs, groups, step, epoch, parts = [], list[str](), None, None, []
    number = counted = 0
    for token in _TOKEN.finditer(text):
        label = token["quoted"] or token["bare"]
        if token["number"]:
            number, counted = number + text.count(GAP, counted, token.end() - 1), token.end() - 1
            *before, word = label.lower().split(" ")
            is_count = before[-1:] != ["per"]
            if is_count and word in STEP_NAMES:
                step = number
                continue
            if is_count and word == "epoch":
                epoch = number
            if word in PARTS:
                parts.append(number)
            if before and before[0] in LEVELS:
                label = label.partition(" ")[2]
            pairs.append(Pair("".join(groups) + label, number, token.start(), token.end(), bool(token["sign"])))
        elif token["brace"] == "}":
            del groups[-1:]
        else:
            groups.append(f"{label}/" if token["quoted"] else "")
    return Form(text, pairs, step, epoch, parts)


_known_form = functools.lru_cache(maxsize=1000)(_form)


def _place_to_part(line: bytes) -> int:
    """Near the end of a line that is too long, and not between a name and its value."""
    start = len(line) - 1000
    gap = _UP_TO_A_GAP.match(line, start)
    return gap.end() if gap else start
