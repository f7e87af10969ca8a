"""Tables that compile in a default LaTeX article, and fit its page."""

import textwrap
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

from runner.analysis.tables import Column, Table

PAGE_POINTS = 345  # the width of an article's text
GAP_POINTS = 8  # between columns
PAGE_LINES = 42
MOST_CHARACTERS = 30  # on one line of a cell

_OPENING = r"""% The rules are those of booktabs, if that is loaded. Nothing else is needed.
\begingroup
\providecommand{\toprule}{\hline}\providecommand{\midrule}{\hline}\providecommand{\bottomrule}{\hline}
\small\setlength{\tabcolsep}{4pt}"""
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
    """A column, typeset."""

    side: str
    header: str
    cells: list[str]
    lines: list[int]  # that each cell takes
    points: float


def as_latex(table: Table) -> bytes:
    """One tabular, or several if it is too wide or too long for a page. Each then repeats the first column."""
    first, *others = map(_typeset, table.columns)
    groups = [[first]]
    for column in others:
        if sum(each.points + GAP_POINTS for each in groups[-1]) + column.points > PAGE_POINTS:
            groups.append([first])
        groups[-1].append(column)
    tabulars = [_tabular(group, rows) for group in groups for rows in _pages(group)]
    return "\n".join([_OPENING, "\n\\par\\medskip\n".join(tabulars), "\\par\\endgroup\n"]).encode()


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


def _typeset(column: Column) -> _Set:
    side = "r" if column.is_numeric else "l"
    cells = [_wrapped(cell, MOST_CHARACTERS) for cell in column.cells]
    longest = max(map(len, [*(line for cell in cells for line in cell), *column.header.split(), "± 95%"]))
    header = _wrapped(column.header, min(longest, MOST_CHARACTERS))
    padded = [line + padding for cell, padding in zip(cells, column.paddings, strict=True) for line in cell]
    if column.is_numeric:
        written = list(map(_number, column.cells, column.paddings))
    else:
        written = [_stacked(cell, side, "t") for cell in cells]
    widest = max(map(_points, {*header, *padded}))
    return _Set(side, _stacked(header, side, "b"), written, list(map(len, cells)), widest)


def _wrapped(text: str, width: int) -> list[str]:
    lines = textwrap.wrap(text, width) or [""]
    if width > 1 and max(map(_points, lines)) > (PAGE_POINTS - GAP_POINTS) / 2:  # any two columns must fit
        return _wrapped(text, width - 1)
    return lines


def _number(cell: str, padding: str) -> str:
    text = escaped(f"−{cell[1:]}" if cell.startswith("-") else cell)
    return rf"{text}\phantom{{{padding}}}" if padding else text


def _stacked(lines: Sequence[str], side: str, anchor: str) -> str:
    text = r"\\".join(map(escaped, lines))
    return text if len(lines) == 1 else rf"\begin{{tabular}}[{anchor}]{{@{{}}{side}@{{}}}}{text}\end{{tabular}}"


def _points(line: str) -> float:
    """About the width of a line in 9-point Computer Modern, and rather more than less."""
    total = 0.0
    for character in line:
        if character in " .,:;'()[]ijlftr-":
            total += 3.6
        elif character.isdecimal() and character.isascii():
            total += 4.7
        elif character.islower() and character.isascii() and character not in "mw":
            total += 5.1
        elif _character(character).startswith("(U+"):
            total += 48
        else:
            total += 10.8 if character in "MW—…" else 7.8
    return total


def _pages(columns: Sequence[_Set]) -> list[list[int]]:
    """The numbers of the rows on each page."""
    pages: list[list[int]] = [[]]
    used = 0
    for row, lines in enumerate(zip(*(column.lines for column in columns), strict=True)):
        if pages[-1] and used + max(lines) > PAGE_LINES:
            pages.append([])
            used = 0
        pages[-1].append(row)
        used += max(lines)
    return pages


def _tabular(columns: Sequence[_Set], rows: Sequence[int]) -> str:
    sides = "".join(column.side for column in columns)
    header = " & ".join(column.header for column in columns) + r" \\"
    body = [" & ".join(column.cells[row] for column in columns) + r" \\" for row in rows]
    opening = rf"\noindent\begin{{tabular}}{{@{{}}{sides}@{{}}}}"
    return "\n".join([opening, r"\toprule", header, r"\midrule", *body, r"\bottomrule", r"\end{tabular}"])
