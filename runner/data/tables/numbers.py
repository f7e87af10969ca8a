"""Numbers, however a column of text spells them."""

import contextlib
import itertools
import re
from collections import Counter
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from runner.data.messages import Fault
from runner.data.schema import Spelling
from runner.data.tables.sheets import MISSING, Sheet
from runner.settings import Array

SAMPLE = 1000
NUMBER = r"(?i)^[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf|infinity)$"
GROUPED = r"^[-+−]?[1-9]\d{0,2}([,'\x{2019}\pZ]\d\d\d)+(\.\d*)?$"
LAKHS = r"^[-+−]?[1-9]\d?(,\d\d)+,\d\d\d(\.\d*)?$"  # 1,67,254, as South Asia groups digits
WITH_UNIT = re.compile(r"[-+−]?([$€£¥₹]?) ?[-+−]?\d(?:[\d.,'\u2019\s]*\d)?\s?([$€£¥₹%]|°?[^\W\d_]+(?:/\w+|[²³])?)?")
ACCOUNTING = {  # how accounts and reports write a number, and the same written plainly
    r"^([$€£¥₹]?)\s*\(\s*([$€£¥₹]?\s*\d[\d.,'\s]*[$€£¥₹%]?)\)(\s*[$€£¥₹]?)$": r"-\1\2\3",
    r"^([$€£¥₹])\s*[-–]$|^[-–]\s*([$€£¥₹])$": r"\1\20",
    r"^(\W?\d[\d.,]*)\s*([*†‡]+|[(\[][rpe][)\]])$": r"\1",  # revised, provisional, estimated
    r"^–([$€£¥₹]?\d[\d.,]*%?)$": r"-\1",
    r"^(?:([A-Z]{1,2})\$|(USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD))\s?(-?\d[\d.,']*)$": r"\3 \1\2",
    r"^(\d[\d.,]*)-$": r"-\1",
    r"^(-?[$€£¥₹])\s\s+": r"\1",
}
MARKS = pa.array({spelled for mark in MISSING for spelled in (mark, mark.upper(), mark.title())})


def read_numbers(text: Any, sheet: Sheet, where: str, known: Spelling) -> tuple[Array, Spelling]:
    """float64 with NaN where a cell is no number, and how they were spelled. `known` settles what the cells do not."""
    dialect = sheet.dialect
    decimals = [dialect.decimal] if dialect.decimal else ["point", "comma"]
    groupings = [False, True] if dialect.thousands is None else [dialect.thousands]
    styles: list[tuple[str, bool]] = list(itertools.product(decimals, groupings))

    def parse(cells: Any, style: tuple[str, bool]) -> Array:
        return _parse(cells, *style, strict=dialect.thousands is None)

    if styles[0] != ("point", False) or (values := _cast(text)) is None:  # most columns need no more than the cast
        values = parse(text := pc.utf8_trim_whitespace(text), styles[0])
    unread = text.filter(np.isnan(values))
    if pc.any(pc.match_substring_regex(unread, "|".join(ACCOUNTING))).as_py():
        for pattern, plainly in ACCOUNTING.items():
            text = pc.replace_substring_regex(text, pattern, plainly)
        values = parse(text, styles[0])
        unread = text.filter(np.isnan(values))
    odd = unread.filter(pc.match_substring_regex(unread, r"^\W{0,3}\d"))[:SAMPLE].to_pylist()
    if not odd and not (len(styles) > 1 and pc.any(pc.match_substring_regex(text[:20], r"^.{1,4}\.\d\d\d$")).as_py()):
        return values, {}

    sample = [cell for cell in text[:SAMPLE].to_pylist() + odd if cell.casefold() not in MISSING]
    if unit := _unit(sample):
        text = pc.if_else(pc.match_substring(text, unit), text, None)  # 0.5 among percentages is no number
        text = pc.utf8_trim_whitespace(pc.replace_substring(text, unit, ""))
        sample = [cell.replace(unit, "").strip() for cell in sample]
    readings = {style: parse(pa.array(sample, pa.string()), style) for style in styles}
    fewest = min(np.isnan(reading).sum() for reading in readings.values())
    best = [style for style, reading in readings.items() if np.isnan(reading).sum() == fewest]
    style = best[0]
    if (known_style := (known.get("decimal", ""), known.get("thousands", False))) in best:
        style = known_style
    elif len(disputed := np.flatnonzero(np.abs(readings[best[0]] - readings[best[-1]]) > 0)):
        style = _settle(sample[disputed[0]], best, sheet, where)
    if style == ("point", False) and not unit:
        return values if style == styles[0] else parse(text, style), {}
    return parse(text, style), Spelling(decimal=style[0], thousands=style[1], unit=unit)


def _settle(cell: str, styles: list[tuple[str, bool]], sheet: Sheet, where: str) -> tuple[str, bool]:
    """Choose between decimals and thousands for a column in which every mark has three digits after it."""
    if "." in cell:
        if not sheet.has_decimal_commas:
            return styles[0]
        problem = f"{where} holds {cell!r}, and others have decimal commas: set data.decimal=comma if it is thousands"
        raise Fault(problem, decimal="comma")
    if sheet.dialect.thousands:
        return styles[0]
    if sheet.has_decimal_commas:
        return styles[1]
    problem = (
        f"{where} holds {cell!r}: set data.thousands=true if that is {cell.replace(',', '')}, "
        f"or data.decimal=comma if it is {cell.replace(',', '.')}"
    )
    raise Fault(problem, thousands=True)


def _unit(cells: list[str]) -> str:
    """The currency sign or the unit, if nine in ten of the cells with a digit have the same."""
    found = [WITH_UNIT.fullmatch(cell) for cell in cells if re.search(r"\d", cell)]
    units = Counter(match[1] + (match[2] or "") if match else "" for match in found)
    return next((unit for unit, count in units.items() if count >= 0.9 * len(found)), "")


def _parse(text: Any, decimal: str, grouped: bool, strict: bool) -> Array:
    if decimal == "comma":  # swapped, not replaced: 1.234 must not pass for a fraction
        for old, new in ((".", "\1"), (",", "."), ("\1", ",")):
            text = pc.replace_substring(text, old, new)
    elif grouped and pc.any(is_in_lakhs := pc.match_substring_regex(text, LAKHS)).as_py():
        text = pc.if_else(is_in_lakhs, pc.replace_substring(text, ",", ""), text)
    if grouped:
        joined = pc.replace_substring_regex(text, r"[,'\x{2019}\pZ](\d\d\d)", r"\1")
        text = pc.if_else(pc.match_substring_regex(text, GROUPED), joined, text) if strict else joined
    if (values := _cast(pc.if_else(pc.is_in(text, MARKS), None, text))) is not None:
        return values
    text = pc.replace_substring(pc.ascii_lower(text), "−", "-")
    values = floats(pc.if_else(pc.match_substring_regex(text, NUMBER), text, None))
    truth = floats(pc.index_in(text, pa.array(["false", "true"])))
    return np.where(np.isnan(values), truth, values)


def _cast(text: Any) -> Array | None:
    """None unless every cell is a plain number."""
    with contextlib.suppress(pa.ArrowInvalid):
        floats(text[:SAMPLE])  # a cast is slow to fail, so a few cells go first
        return floats(text)
    return None


def floats(array: Any) -> Array:
    return np.asarray(array.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False))
