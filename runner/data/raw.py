"""What a source reads."""

from typing import NamedTuple

from runner.data.encoding import Encoding
from runner.data.messages import Fault
from runner.settings import Array


class Raw(NamedTuple):
    """What a source holds, before splitting and scaling."""

    x: Array  # (rows, features), of any numeric type. NaN is a gap in a table's column of numbers
    y: Array | None  # (rows,): indices into `encoding.classes`, or numbers
    encoding: Encoding
    test_rows: int = 0  # how many rows at the end the source itself sets aside for testing
    notes: tuple[str, ...] = ()  # what the source understood, for the user to check
    groups: Array | None = None  # (rows,): whole numbers. A group is never cut by a split
    times: Array | None = None  # (rows,): numbers. The latest rows validate and test
    warnings: tuple[str, ...] = ()  # why a score may mean nothing, whatever the split
    questions: tuple[Fault, ...] = ()  # what the user must settle before a new run begins
