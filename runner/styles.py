"""The colour of each candidate or config, which is the same in every figure and in MLflow."""

from collections.abc import Iterable
from typing import NamedTuple

COLORS = (  # Tableau's ten, and then a darker shade of each
    *("#1f77b4", "#ff7f0e", "#2ca02c", "#d62728", "#9467bd", "#8c564b", "#e377c2", "#7f7f7f", "#bcbd22", "#17becf"),
    *("#0b2f6b", "#a34a00", "#0c5215", "#7a0c10", "#4f2580", "#45261f", "#9c1f77", "#262626", "#6b6c00", "#00686f"),
)


class Style(NamedTuple):
    color: str
    linestyle: str = "-"


def styles_of(names: Iterable[str]) -> dict[str, Style]:
    """In the order given. Each ten have a kind of line of their own."""
    return {
        name: Style(COLORS[index % len(COLORS)], ("-", "--", ":")[index // 10 % 3]) for index, name in enumerate(names)
    }
