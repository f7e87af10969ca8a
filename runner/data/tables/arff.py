"""Weka's ARFF: a line that declares each column, and then the rows, dense or sparse."""

import re
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from runner.data.options import Dialect
from runner.data.tables.sheets import Sheet
from runner.settings import InputError

QUOTED = r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*" """.strip()
COMMENT = re.compile(rf"({QUOTED})|(?<!\S)%.*|%(?![,}}]|$).*")  # but a bare value may end in %
# A quoted value, a bare value, a brace, or the empty value beside a comma.
TOKEN = re.compile(rf"{QUOTED}|[^\s,{{}}]+|[{{}}]|^(?=,)|(?<=,)(?=\s*(?:,|$))")
ESCAPE = re.compile(r"\\(?:[0-3]?[0-7]{1,2}|u[0-9a-f]{4}|[tnrbf]|(.))")  # one of Python's, or a character as it is
NUMERIC = ("numeric", "real", "integer")
JAVA_DATE = {  # the fields of SimpleDateFormat, as strptime writes them
    **{"yyyy": "%Y", "yy": "%y", "MMMM": "%B", "MMM": "%b", "MM": "%m", "M": "%m", "dd": "%d", "d": "%d", "EEE": "%a"},
    **{"HH": "%H", "H": "%H", "hh": "%I", "h": "%I", "mm": "%M", "ss": "%S", "SSS": "%f", "a": "%p", "EEEE": "%A"},
    **dict.fromkeys(["Z", "X", "XX", "XXX"], "%z"),
}


class Attribute(NamedTuple):
    name: str
    kind: str  # numeric, real, integer, string, date, or { for a nominal one
    details: list[str]  # the nominal values and the closing brace, or the date's format

    @property
    def zero(self) -> str:
        """What a sparse row holds where it says nothing."""
        return self.details[0] if self.kind == "{" else "0"


def read_arff(origin: str, text: str, dialect: Dialect) -> Sheet:
    lines = ((number, tokens) for number, line in enumerate(text.split("\n"), 1) if (tokens := _tokens(line)))
    attributes = []
    for number, tokens in lines:
        match tokens[0].lower(), *tokens[1:]:
            case "@data", *_:
                break
            case "@attribute", name, kind, *details if kind.lower() in (*NUMERIC, "string", "date", "{"):
                attributes.append(Attribute(name.strip("'\""), kind.lower(), details))
            case keyword, *_ if keyword != "@relation":
                raise InputError(f"line {number} of {origin} declares no numeric, nominal, string or date attribute")

    rows, weighted = [], 0
    for number, tokens in lines:
        if len(tokens) > 3 and tokens[-3] == "{" and tokens[-1] == "}":
            tokens, weighted = tokens[:-3], weighted + 1
        rows.append(_dense(tokens, attributes) if tokens[0] == "{" else tokens)
        if len(rows[-1]) != len(attributes):
            raise InputError(
                f"line {number:,} of {origin} does not have a value for each of its {len(attributes)} attributes. "
                "Is the file cut off? A value with a space in it needs quotes"
            )
    by_column = zip(attributes, zip(*rows, strict=True), strict=False)
    columns = [_column(origin, attribute, tokens) for attribute, tokens in by_column]
    notes = [f"{weighted:,} row(s) of {origin} have a weight, which is not used"] if weighted else []
    return Sheet(origin, [each.name for each in attributes], len(rows), columns.__getitem__, dialect, notes=notes)


def _tokens(line: str) -> list[str]:
    line = line.strip()
    if "%" in line:
        line = COMMENT.sub(r"\1", line).rstrip()
    return TOKEN.findall(line)


def _dense(tokens: list[str], attributes: list[Attribute]) -> list[str]:
    """From `{index value, ...}`. A faulty row comes out with another length."""
    try:
        given = dict(zip(map(int, tokens[1:-1:2]), tokens[2:-1:2], strict=True))
    except ValueError:
        return []
    return [given.pop(index, attribute.zero) for index, attribute in enumerate(attributes)] + list(given.values())


def _value(token: str) -> str | None:
    if token[:1] in ("'", '"') and token.endswith(token[0]):
        return ESCAPE.sub(lambda found: found[1] or found[0].encode().decode("unicode_escape"), token[1:-1])
    return None if token in ("?", "") else token


def _column(origin: str, attribute: Attribute, tokens: tuple[str, ...]) -> Any:
    """An Arrow array. Each distinct value is read once."""
    encoded = pa.array(tokens).dictionary_encode()
    values = list(map(_value, encoded.dictionary.to_pylist()))
    try:
        array = _typed(attribute, values).take(encoded.indices)
    except ValueError as error:
        reason = str(error).partition(". You might")[0]
        raise InputError(f"attribute {attribute.name!r} of {origin} is not as declared: {reason}") from None
    return array.dictionary_encode() if attribute.kind == "{" else array


def _typed(attribute: Attribute, values: list[str | None]) -> Any:
    if attribute.kind in NUMERIC:
        return pa.array(np.array(values, float), from_pandas=True)
    if attribute.kind == "date" and attribute.details:
        fields = re.sub(r"'[^']*'|([A-Za-z])\1*", _strptime_field, _value(attribute.details[0]) or "")
        return pa.array(pd.to_datetime(values, format=fields, utc=True).tz_localize(None))
    if attribute.kind == "{" and (unknown := set(values) - {None, *map(_value, attribute.details)}):
        raise ValueError(f"{min(map(str, unknown))!r} is not among its values")
    return pa.array(values, pa.string())


def _strptime_field(java: re.Match[str]) -> str:
    return JAVA_DATE.get(java[0], java[0].strip("'"))
