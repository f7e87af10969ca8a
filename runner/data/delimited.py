"""CSV and TSV. DuckDB finds the dialect and parses; no row is skipped or padded unseen."""

import contextlib
import gzip
import io
import itertools
import re
import shutil
import statistics
from pathlib import Path
from typing import Any

import numpy as np

from runner.data.sheets import Dialect, Parquet, fetch, listed, require_memory, tidy
from runner.settings import Array, InputError

DELIMITERS = {"comma": ",", "semicolon": ";", "tab": "\t", "pipe": "|", "space": " "}
SAMPLE_CHARACTERS = 1 << 18
# An empty cell is '', so that NULL marks the padding of a short row.
CELLS = """read_csv($path, columns = $columns, delim = $delim, quote = '"', escape = $escape, nullstr = chr(1),
                    auto_detect = false, header = false, null_padding = true, parallel = false,
                    buffer_size = 4194304)"""


class Delimited(Parquet):
    """The text is parsed once, into a scratch Parquet file that holds each cell as a number or else as text."""

    def __init__(self, origin: str, db: Any, path: Path, dialect: Dialect, scratch: Path, excluded: int) -> None:
        copy, staged = scratch / "copy.csv", scratch / "cells.parquet"
        with path.open("rb") as raw:
            unzipped = gzip.GzipFile(fileobj=raw) if path.suffix.lower() == ".gz" else raw
            text = io.TextIOWrapper(unzipped, dialect.encoding)
            sample = _sample(text, dialect.skip_rows or 0)
            copy.write_text(sample, "utf-8")
            options = _sniff(db, copy, dialect)
            cells = [f"c{n}" for n in range(max(line.count(options["delim"]) for line in sample.split("\n")) + 2)]
            parameters = {"path": str(copy), "columns": dict.fromkeys(cells, "VARCHAR"), **options}
            rows = f"{CELLS} WHERE CASE WHEN trim(c0) != '' THEN true ELSE {_any_filled(cells)} END"
            title_rows, names = _header(origin, db.execute(f"FROM {rows} LIMIT 200", parameters).fetchall(), dialect)
            require_memory(origin, sample.count("\n") * path.stat().st_size // raw.tell(), len(names) - excluded)
            with copy.open("a", encoding="utf-8") as file:
                shutil.copyfileobj(text, file)

        rows += f" OFFSET {title_rows + dialect.header}"
        _stage(db, rows, parameters, len(names), dialect, staged)
        super().__init__(origin, db, staged, dialect)
        self.names, self.title_rows = names, title_rows + (dialect.skip_rows or 0)
        self.db, self.rows_sql, self.parameters = db, rows, parameters
        for row in np.flatnonzero(fetch(self.relation.project("ragged")))[:1]:
            raise InputError(
                f"row {row + 1:,} of {origin}, which starts with {self.texts(0)[row][:40]!r}, does not have the "
                f"header's {len(names)} cells ({listed(names)}). Is the file cut off? If not, mend the row, or set "
                "data.delimiter or data.skip_rows"
            )

    def texts(self, column: int) -> Array:
        if np.isnan(self.numbers(column)).all():
            return super().texts(column)
        # The spelling of numbers, such as 007, was not kept.
        return fetch(self.db.execute(f"SELECT coalesce(c{column}, '') FROM {self.rows_sql}", self.parameters))

    def text_sql(self, column: int) -> str:
        return f"coalesce(tc{column}, '')"

    def number_sql(self, column: int) -> str:
        return f"nc{column}"


def _sample(text: io.TextIOWrapper, skip_rows: int) -> str:
    """The first rows, ending outside any quoted cell."""
    for _ in itertools.islice(text, skip_rows):
        pass
    sample = text.read(SAMPLE_CHARACTERS).removeprefix("\ufeff") + text.readline()
    while sample.count('"') % 2 and len(sample) < 2 * SAMPLE_CHARACTERS and (line := text.readline()):
        sample += line
    return sample


def _stage(db: Any, rows: str, parameters: dict[str, Any], width: int, dialect: Dialect, path: Path) -> None:
    """Write each cell cN as the number ncN or else the text tcN, and whether its row has the wrong length."""
    cells = list(parameters["columns"])
    named, spare = cells[:width], cells[width:]
    numbers = ", ".join(f"{dialect.number_sql(cell)} AS n{cell}" for cell in named)
    pairs = ", ".join(f"n{cell}, if(isnan(n{cell}), {cell}, NULL) AS t{cell}" for cell in named)
    db.execute(f"SET memory_limit = '{100 + len(cells) // 2}MB'")  # or it keeps all the text that it has read
    db.execute("PRAGMA disable_optimizer")  # whose time grows with the square of the columns
    db.execute(
        f"""COPY (
            SELECT {pairs}, {named[-1]} IS NULL OR {_any_filled(spare)} AS ragged FROM (SELECT *, {numbers} FROM {rows})
        ) TO $to (COMPRESSION uncompressed, DICTIONARY_SIZE_LIMIT 0, ROW_GROUP_SIZE {2048 + 10**6 // len(cells)})""",
        {"to": str(path), **parameters},
    )
    db.execute("PRAGMA enable_optimizer; RESET memory_limit")


def _any_filled(cells: list[str]) -> str:
    return f"trim(concat({', '.join(cells)})) != ''"


def _sniff(db: Any, sample: Path, dialect: Dialect) -> dict[str, str]:
    """The sniffer can look past a title or past a broken row, but not both at once, so it gets a try at each."""
    import duckdb

    given = f", delim = '{DELIMITERS[dialect.delimiter]}'" if dialect.delimiter else ""
    for tolerance in ("ignore_errors = false", "ignore_errors = true"):
        with contextlib.suppress(duckdb.InvalidInputException):
            query = f"SELECT Delimiter, Escape, len(Columns) FROM sniff_csv(?, comment = '', {tolerance}{given})"
            delim, escape, columns = db.execute(query, [str(sample)]).fetchone()
            if columns > 1:
                return {"delim": delim, "escape": "\\" if escape == "\\" else '"'}
    return {"delim": DELIMITERS[dialect.delimiter or "comma"], "escape": '"'}


def _header(name: str, rows: list[tuple[str | None, ...]], dialect: Dialect) -> tuple[int, list[str]]:
    """How many rows are a title, and the column names. A title fills at most half as many cells as the data."""
    head = [[tidy(cell or "") for cell in row] for row in rows]
    filled = [[index for index, cell in enumerate(row) if cell] for row in head]
    if not any(filled):
        raise InputError(f"{name} is empty" + (" below data.skip_rows" if dialect.skip_rows else ""))
    if not dialect.header:
        return 0, [f"column{index + 1}" for index in range(max(itertools.chain(*filled)) + 1)]
    least = statistics.median_high(map(len, filled)) / 2 if dialect.skip_rows is None else 0
    title_rows = next(index for index, cells in enumerate(filled) if len(cells) > least)
    names = head[title_rows][: filled[title_rows][-1] + 1]
    are_numbers = all(re.fullmatch(r"[-+.,\d][-+.,\deE]*", cell) for cell in names)
    if are_numbers and not (all(map(str.isdigit, names)) and len(set(names)) == len(names)):
        raise InputError(f"{name} starts with numbers ({listed(names)}), not column names: set data.header=false")
    return title_rows, names
