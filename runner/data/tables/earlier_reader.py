"""Under the first rules, a column is plain numbers or else categories as written."""

from dataclasses import replace
from typing import Any

import numpy as np

from runner.data.schema import width
from runner.data.tables import columns
from runner.data.tables.cells import Cells
from runner.data.tables.columns import Feature
from runner.data.tables.reader import Reader, Table
from runner.settings import Array


class FirstReader(Reader):
    """It knows no dates, identifiers, rare categories or totals, and lets a test file bring new labels."""

    takes_labels_as_written = True

    def _drop_totals(self) -> None:
        pass

    def _check_test_labels(self, y: Array, classes: list[Any], test_rows: int) -> None:
        pass

    def _is_declared(self, cells: Cells) -> bool:
        return cells.name in self.declared

    def _worded(self, cells: Cells) -> Array:
        return cells.text_labels(as_written=True)[0]

    def _read_features(self, cells: Cells) -> list[Feature]:
        if self._is_declared(cells) or cells.words:
            unpooled = replace(self.options, max_categories=len(self.kept))
            return columns.as_categories(cells, unpooled, self.account, as_written=True)
        return columns.as_numbers(cells, self.options, self.account)

    def _table(self) -> Table:
        """Gaps are filled before the fingerprint is taken, from medians in float64, and only if asked."""
        table, feature = super()._table(), 0
        y = table.y if table.classes else None
        train = self.splitter.divide(len(table.x), table.test_rows, y, table.groups, table.times).train
        for column in table.schema.columns or ():
            if self.options.missing != "fill":
                column["fill"] = None
            elif not column["categories"]:
                known, values = self._cells(column["name"]).numbers[train], table.x[:, feature]
                column["fill"] = fill = float(np.nanmedian(known)) if not np.isnan(known).all() else column["offset"]
                values[np.isnan(values)] = fill - column["offset"]
            feature += width(column)
        return table
