"""Numbers as text, with the digits that their intervals support."""

import math
import statistics
from collections.abc import Iterable, Sequence

import numpy as np

MISSING = "–"
MOST_DECIMALS = 8
FAR = 100  # a number so many times the usual one of its column does not share the column's decimals


def shown(cell: object) -> str:
    if cell is None or (isinstance(cell, float) and math.isnan(cell)):
        return MISSING
    if isinstance(cell, float):
        return f"{cell:.0f}" if 1e4 <= abs(cell) < 1e9 else f"{cell:.4g}"
    return str(cell)


def digits(number: float, count: int = 2) -> str:
    """So many significant digits, without an exponent unless the zeros would be hard to count.

    >>> digits(0.002449), digits(1234.5), digits(3e-9)
    ('0.0024', '1200', '3e-09')
    """
    if 1e-5 <= abs(number) < 1e7:
        return np.format_float_positional(number, precision=count, fractional=False, trim="-")
    return f"{number:.{count}g}"


def typical(numbers: Iterable[float | None]) -> float:
    """The median size of those that are finite and not zero, or NaN if there are none."""
    sizes = [abs(number) for number in numbers if number and math.isfinite(number)]
    return statistics.median_low(sizes) if sizes else math.nan


def supported(numbers: Sequence[float | None], half_width: float) -> list[str]:
    """A column of numbers, all to the second digit of the half-width of their intervals. With none, to four digits.

    >>> supported([0.11703, 0.1276, 31415.9, None], 0.011), supported([0.5, 0.25], math.nan)
    (['0.117', '0.128', '31400', '–'], ['0.5000', '0.2500'])
    """
    usual = typical(numbers)
    if math.isnan(usual):
        return list(map(shown, numbers))
    if not half_width > 1e-9 * usual:
        half_width = usual / 100
    decimals = max(1 - math.floor(math.log10(half_width)), 0)
    cells = []
    for number in numbers:
        if number is None or not math.isfinite(number) or decimals > MOST_DECIMALS:
            cells.append(shown(number))
        elif abs(number) > min(FAR * max(usual, half_width), 1e9):
            cells.append(digits(number, 3))
        else:
            cells.append(f"{number:.{decimals}f}")
    return cells
