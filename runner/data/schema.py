"""How the columns of a table become features, as plain JSON."""

from dataclasses import dataclass
from typing import Any, NotRequired, TypedDict

BLOCK_ROWS = 8192  # statistics are summed in float64, a block at a time, so as not to copy the table


class Spelling(TypedDict, total=False):
    """How training's file wrote a column, where not plainly. It settles what a few new rows leave in doubt."""

    decimal: str
    thousands: bool
    unit: str
    day_first: bool


class Column(TypedDict):
    """How one column of a table becomes features: a number less `offset`, or a 0 or 1 for each category."""

    name: str
    categories: list[Any] | None
    offset: float  # taken off in float64: float32 cannot tell 1700000001 from 1700000002
    fill: float | None  # stands in for a missing number; None: the mean. A missing category is none of them
    part: NotRequired[str]  # of a date or time, which has a Column for each of its features
    pooled: NotRequired[bool]  # there were rarer categories, which are none of these
    spelling: NotRequired[Spelling]


def width(column: Column) -> int:
    return len(column["categories"] or [None])


@dataclass(frozen=True, kw_only=True)
class Schema:
    """What is needed to read new rows as training's were read."""

    features: int
    columns: list[Column] | None = None  # for a user's table, which these turn into the raw values
    dialect: dict[str, Any] | None = None
    unnamed: list[str] | None = None  # of a file with no header, every column but the target, which new rows may lack
