"""A user's own table as a source. `runner.data.reader` reads it."""

import os
from dataclasses import dataclass

from runner.data.base import Source
from runner.data.messages import Fault, Faults
from runner.data.options import TableOptions, is_set
from runner.data.raw import Raw

MOST_REPEATED = 0.2  # different things may well measure the same, as 8% of the rows of PMLB's `letter` do


@dataclass(frozen=True, kw_only=True)
class File(Source, TableOptions):
    """A CSV, TSV, Excel, ARFF, LIBSVM, Parquet or NPZ file. conf/data/file.yaml explains each field."""

    stratify: bool = True

    def files(self) -> list[str]:
        return [os.path.expanduser(path) for path in (self.path, self.test_path) if path]  # noqa: PTH111

    def read(self) -> Raw:
        from runner.data.reader import read_table

        return read_table(self)

    def require_answers(self) -> None:
        shared = self.load().shared
        questions = Faults(shared.raw.questions)
        is_settled = self.repeats or self.all_rows or is_set(self.group) or is_set(self.order_by)
        if not is_settled and shared.repeated_share > MOST_REPEATED:
            problem = (
                f"{shared.repeated_share:.0%} of the test rows would also occur in training, which rewards "
                "memory. To use each row once, add data.repeats=drop. If new rows will repeat these as often, add "
                "data.repeats=keep"
            )
            questions.append(Fault(problem))
        questions.refuse()
