"""Finds named numbers in what a script prints: JSON, Python dicts, `name=value` and `name: value`."""

import re
from collections.abc import Iterator
from typing import IO, NamedTuple

BLOCK_BYTES = 1 << 16  # read at a time. A longer line is read in parts, so memory does not grow with the output
STEP_NAMES = ("step", "global_step", "iter", "iteration")

_NUMBER = r"""
    [-+]? (?: [1-9]\d{0,2} (?:,\d{3})+ (?:\.\d+)? | \d+\.?\d* | \.\d+ ) (?:e[-+]?\d+)?
  | [-+]? (?: nan | inf(?:inity)? )
"""
_VALUE = rf"""
    [:=] [ \t]*+ ['"]?
    (?: [a-z][\w.]{{0,20}}+ \(\[? )?    # as in tensor(0.5) or np.float64(0.5)
    (?P<number> (?>{_NUMBER}) )
    (?! \w | [.,:-]\d )                 # which would make it a size, a version, a time or a date
"""
_WORD = r"[^\W\d]\w{0,80}+ (?: [-/.@]\w{1,80}+ ){0,8}+"
_NAME = rf"""
    (?P<quote>['"]) (?P<quoted> [^'"]{{1,200}}+ ) (?P=quote)
  | (?<!\w) (?P<bare> (?: (?<!=) {_WORD} [ ] ){{0,2}} {_WORD} )    # with the words before it, as in "train loss"
"""
_ANY_VALUE = re.compile(_VALUE, re.VERBOSE | re.IGNORECASE)
_TOKEN = re.compile(
    rf"(?:{_NAME}) [ \t]*+ (?: {_VALUE} | (?P<group> :[ ]?\{{ ) ) | (?P<brace> [{{}}] )", re.VERBOSE | re.IGNORECASE
)
_ESCAPE = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")  # a terminal's colours and moves
# A progress bar ends each of its states with a carriage return, and each dict in a list has a step of its own.
_LINE_END = re.compile(r"[\r\n]+|,(?<=\},) ?(?=\{)")
_UP_TO_A_GAP = re.compile(rb".*[^:=\s][ \t](?![:=\s]|$)|.*,", re.DOTALL)


class Value(NamedTuple):
    name: str
    value: float
    step: int | None  # where the script gave one


class Output:
    """Reads a file while a script writes it."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._rest = file, b""

    def read(self) -> list[Value] | None:
        """The values in the next block's whole lines, or None if nothing more has been written."""
        if not (block := self._file.read(BLOCK_BYTES)):
            return None
        text = self._rest + block
        end = max(text.rfind(b"\n"), text.rfind(b"\r")) + 1
        if not end and len(text) > BLOCK_BYTES:
            end = _place_to_part(text)
        self._rest = text[end:]
        return list(values_in(text[:end].decode(errors="replace")))

    def finish(self) -> list[Value]:
        """The values in a last line that has no end."""
        return list(values_in(self._rest.decode(errors="replace")))


def values_in(text: str) -> Iterator[Value]:
    """
    >>> list(values_in('step=5 train loss: 0.5\\n{"val": {"loss": 1e-1}}'))
    [Value(name='train loss', value=0.5, step=5), Value(name='val/loss', value=0.1, step=None)]
    """
    text = _ESCAPE.sub("", text)
    if not _ANY_VALUE.search(text):
        return
    for line in filter(_ANY_VALUE.search, _LINE_END.split(text)):
        step, pairs = None, []
        for name, value in _pairs(line):
            if name.rpartition(" ")[2].lower() in STEP_NAMES and value.is_integer():
                step = int(value)
            else:
                pairs.append((name, value))
        yield from (Value(name, value, step) for name, value in pairs)


def last_lines(file: IO[bytes], count: int = 20) -> str:
    """As a terminal would have left them."""
    size = file.seek(0, 2)
    file.seek(max(size - 200 * count, 0))
    lines = _ESCAPE.sub("", file.read().decode(errors="replace")).rstrip().split("\n")
    return "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in lines[-count:])


def _pairs(line: str) -> Iterator[tuple[str, float]]:
    """A name in an inner dict gets the names of the dicts around it."""
    groups: list[str] = []
    for token in _TOKEN.finditer(line):
        name = token["quoted"] or token["bare"]
        if token["number"]:
            yield "".join(groups) + name, float(token["number"].replace(",", ""))
        elif token["brace"] == "}":
            del groups[-1:]
        elif token["quoted"]:
            groups.append(f"{name}/")
        else:
            groups.append("")


def _place_to_part(line: bytes) -> int:
    """Near the end of a line that is too long, and not between a name and its value."""
    start = len(line) - 1000
    gap = _UP_TO_A_GAP.match(line, start)
    return gap.end() if gap else start
