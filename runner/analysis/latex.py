"""Tables that compile in a default LaTeX article and fit its page, in running text or inside a float.

pandas' Styler would cost every command its import, and its longtable needs a package and cannot break inside a float.
"""

import textwrap
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

from runner.analysis.tables import Column, Table

PAGE_WIDTH, PAGE_LINES = 78, 46  # of an article at this size, in digits, and with room for a caption
GAP = 2  # between columns
NAMES_WIDTH = 34  # of a column of text, or of all those that name a row

_OPENING = r"""{\providecommand{\toprule}{\hline}\providecommand{\midrule}{\hline}\providecommand{\bottomrule}{\hline}
\footnotesize\setlength{\tabcolsep}{4pt}\noindent"""
_NEXT_PAGE = r"""% A float cannot break across pages, so inside one the rest goes into another.
\makeatletter\edef\nextfloat{\noexpand\end{\@currenvir}\noexpand\begin{\@currenvir}\noexpand\centering}
\ifx\@captype\@undefined\else\expandafter\nextfloat\fi\makeatother"""
_SIGNS = (
    {mark: f"\\{mark}" for mark in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "*": "{*}", "–": "--", "—": "---", "…": r"\dots{}"}
    | {"±": r"$\pm$", "×": r"$\times$", "−": "$-$", "≤": r"$\le$", "≥": r"$\ge$", "≈": r"$\approx$", "→": r"$\to$"}
    | {"∞": r"$\infty$", "√": r"$\surd$", "·": r"$\cdot$", "°": r"$^\circ$", "\u2019": "'", "ß": r"\ss{}"}
    | {"ø": r"\o{}", "Ø": r"\O{}", "æ": r"\ae{}", "Æ": r"\AE{}", "ł": r"\l{}", "Ł": r"\L{}", "λ": r"$\lambda$"}
    | {letter: f"$\\{unicodedata.name(letter).split()[-1].lower()}$" for letter in "αβγδεζηθικμνξπρστυφχψω"}
    | {letter: f"$\\{unicodedata.name(letter).split()[-1].title()}$" for letter in "ΓΔΘΞΠΣΦΨΩ"}
    | {"Λ": r"$\Lambda$"}
    | {mark: f"$_{digit}$" for digit, mark in enumerate("₀₁₂₃₄₅₆₇₈₉")}
    | {mark: f"$^{digit}$" for digit, mark in enumerate("⁰¹²³⁴⁵⁶⁷⁸⁹")}
)
_ACCENTS = {"\u0300": "`", "\u0301": "'", "\u0302": "^", "\u0303": "~", "\u0308": '"'}
_ACCENTS |= {"\u0304": "=", "\u0306": "u", "\u0307": ".", "\u030a": "r", "\u030c": "v", "\u0327": "c"}


class _Set(NamedTuple):
    """A column, typeset. Its first cell is its header."""

    side: str
    cells: list[str]
    lines: list[int]  # that each cell takes
    width: float


def as_latex(table: Table) -> bytes:
    """One tabular, or several if it is too wide or too long. Each then repeats the columns that name the rows."""
    names = [_typeset(column, NAMES_WIDTH // table.labels + GAP) for column in table.columns[: table.labels]]
    units: list[list[_Set]] = []  # an interval stays beside its mean
    for column in table.columns[table.labels :]:
        if not (units and column.header.startswith("±")):
            units.append([])
        units[-1].append(_typeset(column, NAMES_WIDTH))
    groups = [list(names)]
    for unit in units:
        if groups[-1] != names and sum(each.width + GAP for each in groups[-1] + unit) > PAGE_WIDTH + GAP:
            groups.append(list(names))
        groups[-1] += unit
    parts: list[str] = []
    used = 0
    for group in groups:
        heights = [max(lines) for lines in zip(*(column.lines for column in group), strict=True)]
        for rows in _pages(heights):
            height = 2 + sum(heights[row] for row in [0, *rows])
            if used and used + height > PAGE_LINES + 2:
                parts, used = [*parts, _NEXT_PAGE], 0
            parts, used = [*parts, _tabular(group, rows)], used + height
    return "\n".join(
        ["% It needs no package. The rules are those of booktabs, if that is loaded.", *parts, ""]
    ).encode()


def escaped(text: str) -> str:
    r"""In ASCII. A character that LaTeX's default fonts lack is given by its code point.

    >>> print(escaped("α_1 é 字"))
    $\alpha$\_1 \'{e} (U+5B57)
    """
    return "".join(map(_character, unicodedata.normalize("NFC", text)))


def _character(character: str) -> str:
    if character in _SIGNS:
        return _SIGNS[character]
    if character.isascii() and character.isprintable():
        return character
    parts = unicodedata.normalize("NFKD", character)
    letter, marks = parts[0], parts[1:]
    if marks in _ACCENTS and letter.isascii():
        return f"\\{_ACCENTS[marks]}{{{letter}}}"
    if not marks and letter != character:  # another spelling of it, as the micro sign is of mu
        return _character(letter)
    return f"(U+{ord(character):04X})"


def _typeset(column: Column, most_width: int) -> _Set:
    side = "r" if column.is_numeric else "l"
    if column.is_numeric:
        cells = [[cell + padding] for cell, padding in zip(column.cells, column.paddings, strict=True)]
        written = list(map(_number, column.cells, column.paddings))
    else:
        cells = [_wrapped(cell, most_width) for cell in column.cells]
        written = [_stacked(cell, side, "t") for cell in cells]
    lines = [line for cell in cells for line in cell]
    header = _wrapped(column.header, min(max(map(_width, [*lines, *column.header.split(), "± 95%"])), most_width))
    width = max(map(_width, [*header, *lines]))
    return _Set(side, [_stacked(header, side, "b"), *written], list(map(len, [header, *cells])), width)


def _wrapped(text: str, width: float) -> list[str]:
    ways = (textwrap.wrap(text, count) for count in range(int(width), 0, -1))
    return next((lines for lines in ways if lines and max(map(_width, lines)) <= width), [text])


def _width(line: str) -> float:
    """In digits, and rather more than less."""
    widths = (12 if "(U+" in _character(each) else 2.1 if each.isupper() or each in "mw%±—…" else 1 for each in line)
    return sum(widths)


def _number(cell: str, padding: str) -> str:
    text = escaped(f"−{cell[1:]}" if cell.startswith("-") else cell)
    return rf"{text}\phantom{{{padding}}}" if padding else text


def _stacked(lines: Sequence[str], side: str, anchor: str) -> str:
    text = r"\\".join(map(escaped, lines))
    return text if len(lines) == 1 else rf"\begin{{tabular}}[{anchor}]{{@{{}}{side}@{{}}}}{text}\end{{tabular}}"


def _pages(heights: Sequence[int]) -> list[list[int]]:
    """The numbers of the rows on each page, below the header."""
    pages: list[list[int]] = [[]]
    for row, height in enumerate(heights[1:], 1):
        if pages[-1] and sum(heights[each] for each in [0, *pages[-1]]) + height > PAGE_LINES:
            pages.append([])
        pages[-1].append(row)
    return pages


def _tabular(columns: Sequence[_Set], rows: Sequence[int]) -> str:
    header, *body = (" & ".join(column.cells[row] for column in columns) + r" \\" for row in [0, *rows])
    opening = rf"{_OPENING}\begin{{tabular}}{{@{{}}{''.join(column.side for column in columns)}@{{}}}}"
    return "\n".join([opening, r"\toprule", header, r"\midrule", *body, r"\bottomrule", r"\end{tabular}\par}\medskip"])
