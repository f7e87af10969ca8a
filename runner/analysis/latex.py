"""Tables that compile in a default LaTeX article and fit its page, in running text or inside a float.

pandas' Styler does not split a wide table, and its longtable needs a package and cannot break inside a float.
"""

import textwrap
import unicodedata
from collections.abc import Sequence

from runner.analysis.tables import Column, Table

PAGE_WIDTH, PAGE_LINES = 78, 46  # of an article at this size, in digits, and with room for a caption
GAP = 2  # between columns
TEXT_WIDTH = 34  # of a column of text, or of all those that name a row

_OPENING = r"""{\providecommand{\toprule}{\hline}\providecommand{\midrule}{\hline}\providecommand{\bottomrule}{\hline}
\footnotesize\setlength{\tabcolsep}{4pt}\noindent"""
_NEXT_PAGE = r"""% A float cannot break across pages, so inside one the rest goes into another.
\makeatletter\edef\nextfloat{\noexpand\end{\@currenvir}\noexpand\begin{\@currenvir}\noexpand\centering}
\ifx\@captype\@undefined\else\expandafter\nextfloat\fi\makeatother"""
_ESCAPES = (
    {mark: f"\\{mark}" for mark in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\~{}", "^": r"\^{}", "[": "{[}", "*": "{*}", "−": "$-$", "λ": r"$\lambda$"}
    | {mark: f"${mark}$" for mark in "<>|"}
    | {letter: f"$\\{unicodedata.name(letter).split()[-1].lower()}$" for letter in "αβγδεζηθικμνξπρστυφχψω"}
    | {letter: f"$\\{unicodedata.name(letter).split()[-1].title()}$" for letter in "ΓΔΘΞΠΣΦΨΩ"}
    | {mark: f"$_{digit}$" for digit, mark in enumerate("₀₁₂₃₄₅₆₇₈₉")}
)
_READ_AS_THEY_ARE = "±×–—…·°µ¹²³ßæøłáàâãäåçćčéèêëěíìîïñńňóòôõöőřśšúùûüůűýźżž"  # in either case


def as_latex(table: Table) -> bytes:
    """One tabular, or several if it is too wide or too long. Each then repeats the columns that name the rows."""
    names = [_wrapped(column, TEXT_WIDTH // table.labels + GAP) for column in table.columns[: table.labels]]
    units: list[list[Column]] = []  # an interval stays beside its mean
    for column in table.columns[table.labels :]:
        if not (units and column.header.startswith("±")):
            units.append([])
        units[-1].append(_wrapped(column, TEXT_WIDTH))
    groups = [list(names)]
    for unit in units:
        width = sum(max(map(_width, [each.header, *each.cells])) + GAP for each in groups[-1] + unit)
        if groups[-1] != names and width > PAGE_WIDTH + GAP:
            groups.append(list(names))
        groups[-1] += unit
    parts, used = ["% It needs no package. The rules are those of booktabs, if that is loaded."], 0
    for group in groups:
        rows = list(zip(*(column.cells for column in group), strict=True))
        top, tallest = 2 + _height([column.header for column in group]), max(map(_height, rows), default=1)
        count = max((PAGE_LINES - top) // tallest, 1)
        for page in (rows[start : start + count] for start in range(0, len(rows) or 1, count)):
            height = top + sum(map(_height, page))
            if used and used + height > PAGE_LINES:
                parts, used = [*parts, _NEXT_PAGE], 0
            parts, used = [*parts, _tabular(group, page)], used + height
    return "\n".join([*parts, ""]).encode()


def _wrapped(column: Column, most_width: int) -> Column:
    """With line breaks in its text, and a header that is no wider than need be."""
    if column.is_numeric:
        cells = [f"−{cell[1:]}" if cell.startswith("-") else cell for cell in column.cells]
    else:
        cells = [_lines(cell, most_width) for cell in column.cells]
    width = min(max(10, *map(_width, [*cells, *column.header.split(), ""])), most_width)
    return Column(_lines(column.header, width), cells, column.is_numeric)


def _lines(text: str, width: int) -> str:
    """A character that LaTeX's default fonts lack is given by its code point."""
    text = "".join(each if _is_known(each) else f"(U+{ord(each):04X})" for each in unicodedata.normalize("NFC", text))
    ways = (textwrap.fill(text, count) for count in range(width, 0, -1))
    return next(lines for lines in ways if _width(lines) <= width)


def _is_known(character: str) -> bool:
    return " " <= character <= "~" or character in _ESCAPES or character.lower() in set(_READ_AS_THEY_ARE)


def _width(text: str) -> int:
    """In digits. A wide letter counts as two."""
    return max(len(line) + sum(each.isupper() or each in "mw%±—…" for each in line) for line in text.split("\n"))


def _height(cells: Sequence[str]) -> int:
    return 1 + max(cell.count("\n") for cell in cells)


def _tabular(columns: Sequence[Column], rows: Sequence[Sequence[str]]) -> str:
    sides = ["r" if column.is_numeric else "l" for column in columns]
    header, body = _row([column.header for column in columns], sides, "b"), [_row(row, sides, "t") for row in rows]
    opening = rf"{_OPENING}\begin{{tabular}}{{@{{}}{''.join(sides)}@{{}}}}"
    return "\n".join([opening, r"\toprule", header, r"\midrule", *body, r"\bottomrule", r"\end{tabular}\par}\medskip"])


def _row(cells: Sequence[str], sides: Sequence[str], anchor: str) -> str:
    texts = ("".join(_ESCAPES.get(each, each) for each in cell) for cell in cells)
    stacks = (
        rf"\begin{{tabular}}[{anchor}]{{@{{}}{side}@{{}}}}{text}\end{{tabular}}" if "\n" in text else text
        for text, side in zip(texts, sides, strict=True)
    )
    return " & ".join(stacks).replace("\n", r"\\") + r" \\"
