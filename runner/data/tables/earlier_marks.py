"""The first two rules leave the delimiter to DuckDB, which can look past a title or a broken row, but not both."""

from pathlib import Path
from typing import Any

from runner.data.options import Dialect
from runner.data.tables.delimiters import DELIMITERS, Marks, find_alignment, sniff


def sniff_marks(db: Any, sample: Path, lines: list[str], dialect: Dialect) -> Marks:
    given = DELIMITERS.get(dialect.delimiter or "")
    found = sniff(db, sample, given) or sniff(db, sample, given, tolerant=True)
    if dialect.rules == 1:  # which knows neither single quotes nor aligned columns
        delim, _, escape, *_ = found or Marks(given or ",")
        return Marks(delim, escape=escape.replace("'", '"'))
    if found and found.delim == "," and not given:  # decimal commas cut more columns than the true delimiter
        rivals, skipped = (sniff(db, sample, delim) for delim in ";\t|"), found.skipped
        found = next((rival for rival in rivals if rival and rival.skipped <= skipped), found)
    return find_alignment(lines, found, dialect)
