"""One column's cells, read as numbers, as times or as labels."""

import re
import unicodedata
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from runner.data.messages import Fault, listed
from runner.data.options import Dialect
from runner.data.schema import Spelling
from runner.data.tables.numbers import floats, read_numbers
from runner.data.tables.sheets import MISSING, Sheet, shown, tidy
from runner.data.tables.times import read_times
from runner.settings import Array

LARGEST = 1e38  # the difference of two such values still fits in float32
MOST_REPLACED = 20  # different cells of a column that a refusal offers to replace


class Cells:
    """The column `name` of one or more sheets, end to end, in the rows `kept`. Every reading has NaN for a gap."""

    def __init__(
        self, sheets: Sequence[Sheet], name: str, kept: Array | None = None, known: Spelling | None = None
    ) -> None:
        self.sheets, self.name, self.known, self.spelling = sheets, name, known or Spelling(), Spelling()
        self.kept, self.where = kept, f"column {name!r} of {sheets[0].origin}"
        arrays = [sheet.column(name) for sheet in sheets]
        self.is_marked_categorical = pa.types.is_dictionary(arrays[0].type)
        if kept is not None:
            masks = np.split(kept, np.cumsum([sheet.rows for sheet in sheets[:-1]], dtype=int))
            arrays = [array.filter(mask) for array, mask in zip(arrays, masks, strict=True)]
        dialect = sheets[0].dialect
        self.arrays = [_replaced(_numbers_or_text(array), dialect) for array in arrays]

    @cached_property
    def numbers(self) -> Array:
        """float64, with NaN for words too. True and false are 1 and 0."""
        parts = []
        for sheet, array in zip(self.sheets, self.arrays, strict=True):
            if array.type != pa.large_string():
                parts.append(floats(array))
                continue
            where = f"column {self.name!r} of {sheet.origin}"
            index: Any = slice(None)
            if len(array) > 1000 and len(pc.unique(array[:1000])) < 100:  # then each text is parsed just once
                encoded = array.dictionary_encode()
                array, index = encoded.dictionary, np.asarray(encoded.indices)
            values, spelling = read_numbers(array, sheet, where, self.known | self.spelling)
            parts.append(values[index])
            self.spelling = spelling | self.spelling
        return np.concatenate(parts) if len(parts) > 1 else parts[0]

    @cached_property
    def words(self) -> list[str]:
        """The distinct cells that are neither numbers nor marks of a missing value."""
        gaps = np.isnan(self.numbers)
        words = pc.unique(self._text.filter(gaps)).to_pylist() if gaps.any() else []
        return [word for word in dict.fromkeys(map(tidy, words)) if word.casefold() not in MISSING]

    @cached_property
    def texts(self) -> tuple[Array, list[str]]:
        """Each row's index into the distinct cells, and those cells, which may repeat once tidied."""
        encoded = self._text.dictionary_encode()
        return np.asarray(encoded.indices), list(map(tidy, encoded.dictionary.to_pylist()))

    @cached_property
    def times(self) -> Array | None:
        """Seconds, if the cells are dates or times of day."""
        index, texts = self.texts
        filled = [code for code, text in enumerate(texts) if text.casefold() not in MISSING]
        found = read_times([texts[code] for code in filled], self.where, self.sheets[0].dialect.day_first, self.known)
        if found is None or 2 * np.isnan(found[0]).sum() > len(filled):
            return None
        seconds = np.full(len(texts), np.nan)
        seconds[filled], self.spelling = found
        if len(unread := np.flatnonzero(np.isnan(found[0]))):
            raise self.unreadable([texts[filled[code]] for code in unread], "a date or time as the others are")
        return np.asarray(seconds[index])

    def finite(self) -> Array:
        if (is_huge := np.abs(self.numbers) > LARGEST).any():
            index, texts = self.texts
            raise self.unreadable([texts[code] for code in np.unique(index[is_huge])], "a finite number within ±1e38")
        return self.numbers

    def labels(self, *, as_written: bool) -> tuple[Array, list[Any]]:
        """Each row's index into the sorted labels, and the labels: numbers if all are, so that 1.0 is 1."""
        if self.words or self.spelling.get("unit") or (np.abs(self.numbers) > 2**53).any():
            return self.text_labels(as_written=as_written)
        return self.number_labels()

    def number_labels(self) -> tuple[Array, list[Any]]:
        distinct = np.unique(self.finite()[~np.isnan(self.numbers)])
        codes = np.where(np.isnan(self.numbers), np.nan, np.searchsorted(distinct, self.numbers))
        return codes, [int(value) if value.is_integer() else value for value in distinct.tolist()]

    def text_labels(self, *, as_written: bool) -> tuple[Array, list[Any]]:
        """Unless `as_written`, texts that differ only in letter case or spaces take the commonest spelling."""
        index, texts = self.texts
        keys = texts if as_written else list(map(folded, texts))
        spelled = {keys[code]: texts[code] for code in np.argsort(np.bincount(index), kind="stable").tolist()}
        code_of = {key: code for code, key in enumerate(sorted(spelled.keys() - {""}))}
        return np.array([code_of.get(key, np.nan) for key in keys], np.float64)[index], [spelled[k] for k in code_of]

    def cell(self, row: int) -> str:
        """Where a kept row's cell is, in words."""
        row = int(row if self.kept is None else np.flatnonzero(self.kept)[row])
        for sheet in self.sheets:
            if row < sheet.rows:
                break
            row -= sheet.rows
        return f"column {self.name!r} in row {row + 1:,} of {sheet.origin}"

    def cell_with(self, word: str) -> str:
        index, texts = self.texts
        return f"{self.cell(int(np.argmax(index == texts.index(word))))} is {word[:60]!r}"

    def unreadable(self, words: list[str], wanted: str = "a number") -> Fault:
        """A few such cells can be made gaps. Many are no marks of a missing value."""
        problem = f"{self.cell_with(words[0])}, not {wanted}"
        if wanted == "a number" and re.fullmatch(r"\W?[\d ]+[.,][\d., ]*", words[0]):
            problem += " as data.decimal and data.thousands have it"
        index, texts = self.texts
        if len(words) > MOST_REPLACED or np.array([text in words for text in texts])[index].mean() >= 0.5:
            return Fault(f"{problem}. Mend such cells")
        remedies = f"data.replace can make a gap of {listed(words)}; or mend the cell"
        return Fault(f"{problem}. {remedies}", replace=[(word, None) for word in words])

    @cached_property
    def _text(self) -> Any:
        return pa.concat_arrays(list(map(_strings, self.arrays)))


def folded(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def _numbers_or_text(array: Any) -> Any:
    if pa.types.is_dictionary(array.type):
        array = array.cast(array.type.value_type)
    if pa.types.is_integer(array.type) or pa.types.is_floating(array.type) or pa.types.is_boolean(array.type):
        return array
    if pa.types.is_duration(array.type):
        return pa.array(array.to_pandas().dt.total_seconds())
    if pa.types.is_decimal(array.type):
        return array.cast(pa.string()).cast(pa.float64())
    if pa.types.is_timestamp(array.type) or pa.types.is_time(array.type):
        return _time_texts(array)
    try:
        return _strings(array)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):  # bytes, lists and records
        return _strings(pa.array(map(shown, array.to_pylist())))


def _time_texts(array: Any) -> Any:
    """In UTC, and the same whatever the array's unit, since these texts may become a model's categories."""
    is_zoned = getattr(array.type, "tz", None) is not None
    texts = _strings(array.cast(pa.timestamp(array.type.unit)) if is_zoned else array)
    texts = pc.replace_substring_regex(texts, r"\.0+$|(\.\d*[1-9])0+$", r"\1")
    return pc.replace_substring_regex(texts, r"\d$", r"\0+00") if is_zoned else texts


def _replaced(array: Any, dialect: Dialect) -> Any:
    """With the cells that data.replace names changed. A column of numbers that has any becomes text."""
    if not dialect.replace:
        return array
    old, new = (pa.array(map(shown, cells), pa.large_string()) for cells in zip(*dialect.replace, strict=True))
    text = _strings(array)
    places = pc.index_in(pc.utf8_trim_whitespace(pc.replace_substring(text, "\xa0", " ")), old)
    return array if places.null_count == len(text) else pc.coalesce(new.take(places), text)


def _strings(array: Any) -> Any:
    text = array.cast(pa.large_string()).fill_null("")
    return text.combine_chunks() if isinstance(text, pa.ChunkedArray) else text
