"""DataFrames, for the terminal, for CSV and for the report."""

import math
import re
import textwrap
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, TypeAlias

import numpy as np

DataFrame: TypeAlias = Any  # pandas's, which is imported only once a table is needed
CSV_BLOCK_ROWS = 16384  # few enough to stay in the cache
_NEEDS_QUOTES = re.compile(r'[",\r\n]')
_FORMULA_STARTS = tuple("=+-@\t\r\n")
_LATEX = str.maketrans(
    {mark: f"\\{mark}" for mark in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "±": r"$\pm$", "–": "--", "\n": " "}
)


def frame(rows: Iterable[Mapping[str, object]] | Mapping[str, object]) -> DataFrame:
    import pandas as pd

    return pd.DataFrame(rows)


def shown(cell: object) -> str:
    if cell is None or (isinstance(cell, float) and math.isnan(cell)):
        return "–"
    if isinstance(cell, float):
        return f"{cell:.0f}" if 1e4 <= abs(cell) < 1e9 else f"{cell:.4g}"
    return str(cell)


def lines(table: DataFrame) -> list[list[Any]]:
    """The header, and then each row."""
    return [list(table.columns), *map(list, table.itertuples(index=False))]


def as_plain_text(table: DataFrame, limit: int | None = None) -> str:
    cells = [list(map(shown, line)) for line in lines(table[:limit])]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    text = "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in cells)
    hidden = len(table) + 1 - len(cells)
    return f"{text}\n... and {hidden:,} more" if hidden else text


def as_csv(table: DataFrame) -> bytes:
    return b"".join(csv_blocks(table))


def csv_blocks(table: DataFrame) -> Iterator[bytes]:
    """As the csv module writes for Excel, but a column at a time, which is many times faster. NaN is an empty cell."""
    import pyarrow as pa
    import pyarrow.compute as pc

    yield (",".join(map(_csv_cell, table.columns)) + "\r\n").encode()
    for start in range(0, len(table), CSV_BLOCK_ROWS):
        columns = [_csv_column(column) for _, column in table.iloc[start : start + CSV_BLOCK_ROWS].items()]
        rows = pc.binary_join_element_wise(*columns, ",")
        if len(columns) == 1:
            rows = pc.if_else(pc.equal(rows, ""), '""', rows)  # readers skip an empty line
        yield pc.binary_join(pa.ListArray.from_arrays([0, len(rows)], rows), "\r\n")[0].as_buffer().to_pybytes()
        yield b"\r\n"


def _csv_column(column: Any) -> Any:
    """A pandas column as an Arrow array of cells. Numbers keep every digit."""
    import orjson
    import pyarrow as pa
    import pyarrow.compute as pc

    if column.dtype == "category":
        return _csv_column(column.cat.categories).take(pa.array(column).indices).fill_null("")
    if column.dtype.kind in "iu":
        return pa.array(column).cast(pa.string()).fill_null("")
    if column.dtype.kind != "f":
        return pa.array(map(_csv_cell, column.tolist()))
    values = np.ascontiguousarray(column.to_numpy(float, na_value=math.nan))
    listed = orjson.dumps(values, option=orjson.OPT_SERIALIZE_NUMPY)  # three times as fast as Arrow's cast to text
    cells = pc.split_pattern(pa.array([listed[1:-1]], pa.string()), ",").values
    if (is_null := ~np.isfinite(values)).any():  # JSON has no word for these
        return pc.replace_with_mask(cells, is_null, pa.array(map(_csv_cell, values[is_null].tolist())))
    return cells


def _csv_cell(cell: object) -> str:
    text = "" if cell is None else str(_for_spreadsheet(cell))
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text


def as_latex(table: DataFrame) -> bytes:
    """A tabular for the booktabs package."""
    header, *rows = (" & ".join(shown(cell).translate(_LATEX) for cell in line) + r" \\" for line in lines(table))
    columns = "".join("r" if kind.kind in "if" else "l" for kind in table.dtypes)
    rows = [f"{{}}{row}" if row.startswith(("[", "*")) else row for row in rows]  # or the line break above takes it
    parts = [rf"\begin{{tabular}}{{{columns}}}", r"\toprule", header, r"\midrule", *rows, r"\bottomrule"]
    return "\n".join([*parts, "\\end{tabular}\n"]).encode()


def as_markdown(table: DataFrame) -> str:
    """As a block of aligned text: MLflow draws a Markdown table with no space between its cells."""
    return textwrap.indent(as_plain_text(table), "    ")


def as_number(text: str) -> float | None:
    try:
        return float(text) if math.isfinite(float(text)) else None
    except ValueError:
        return None


def _for_spreadsheet(cell: object) -> object:
    """A leading apostrophe keeps a spreadsheet from running text as a formula."""
    if isinstance(cell, str) and cell.lstrip(" ").startswith(_FORMULA_STARTS) and as_number(cell) is None:
        return f"'{cell}"
    return "" if isinstance(cell, float) and math.isnan(cell) else cell
