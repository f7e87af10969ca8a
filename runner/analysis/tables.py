"""DataFrames, for the terminal, for CSV and for the report."""

import csv
import io
import math
from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

from runner.overrides import markdown_text

DataFrame: TypeAlias = Any  # pandas's, which is imported only once a table is needed
_LATEX = str.maketrans(
    {mark: f"\\{mark}" for mark in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "±": r"$\pm$", "–": "--", "\n": " "}
)


def frame(rows: Iterable[Mapping[str, object]] | Mapping[str, object]) -> DataFrame:
    import pandas as pd

    return pd.DataFrame(rows)


def shown(cell: object) -> str:
    if isinstance(cell, float):
        return "–" if math.isnan(cell) else f"{cell:.0f}" if 1e4 <= abs(cell) < 1e9 else f"{cell:.4g}"
    return "–" if cell is None else str(cell)


def lines(table: DataFrame) -> list[list[Any]]:
    """The header, and then each row."""
    return [list(table.columns), *map(list, table.itertuples(index=False))]


def as_text(table: DataFrame, limit: int | None = None) -> str:
    cells = [list(map(shown, line)) for line in lines(table[:limit])]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    text = "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in cells)
    hidden = len(table) + 1 - len(cells)
    return f"{text}\n... and {hidden:,} more" if hidden else text


def as_csv(table: DataFrame) -> bytes:
    """Numbers keep every digit, and NaN is an empty cell. Text is quoted only in a table where some of it must be."""
    import pyarrow as pa
    import pyarrow.csv

    header = io.StringIO()
    csv.writer(header, lineterminator="\n").writerow(map(_for_spreadsheet, table.columns))
    columns = [_csv_column(column) for _, column in table.items()]
    rows = pa.table(columns, names=[str(name) for name in table.columns])

    def written(quoting: str) -> bytes:
        file = io.BytesIO()
        file.write(header.getvalue().encode())
        pyarrow.csv.write_csv(rows, file, pyarrow.csv.WriteOptions(include_header=False, quoting_style=quoting))
        return file.getvalue()

    try:
        return written(quoting="none")
    except pa.ArrowInvalid:
        return written(quoting="needed")


def _csv_column(column: Any) -> Any:
    """A pandas column as an Arrow array of numbers or of text."""
    import pyarrow as pa

    if column.dtype.kind in "iuf":
        return pa.array(column.astype(float) if column.dtype.kind == "f" else column, from_pandas=True)
    cells = column.tolist()
    return pa.array([None if cell is None else str(_for_spreadsheet(cell)) for cell in cells], pa.large_string())


def as_latex(table: DataFrame) -> bytes:
    """A tabular for the booktabs package."""
    header, *rows = (" & ".join(shown(cell).translate(_LATEX) for cell in line) + r" \\" for line in lines(table))
    columns = "".join("r" if kind.kind in "if" else "l" for kind in table.dtypes)
    rows = [f"{{}}{row}" if row.startswith(("[", "*")) else row for row in rows]  # or the line break above takes it
    parts = [rf"\begin{{tabular}}{{{columns}}}", r"\toprule", header, r"\midrule", *rows, r"\bottomrule"]
    return "\n".join([*parts, "\\end{tabular}\n"]).encode()


def as_markdown(table: DataFrame) -> str:
    header, *rows = ("| " + " | ".join(markdown_text(shown(cell)) for cell in line) + " |" for line in lines(table))
    return "\n".join([header, "|" + " --- |" * len(table.columns), *rows])


def as_number(text: str) -> float | None:
    try:
        return float(text) if math.isfinite(float(text)) else None
    except ValueError:
        return None


def _for_spreadsheet(cell: object) -> object:
    """A leading apostrophe keeps a spreadsheet from running text as a formula."""
    if isinstance(cell, str) and cell.lstrip(" ").startswith(tuple("=+-@\t\r\n")) and as_number(cell) is None:
        return f"'{cell}"
    return "" if isinstance(cell, float) and math.isnan(cell) else cell
