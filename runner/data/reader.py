"""From `data=file`'s settings to raw arrays: the role of each column, and which rows count."""

import contextlib
import re
from collections import Counter
from dataclasses import fields
from typing import Any

import numpy as np

from runner.data.checks import without_repeats
from runner.data.encoding import Encoding
from runner.data.messages import Fault, Faults, joined, listed, override
from runner.data.options import Dialect, Name, TableOptions, is_set
from runner.data.raw import Raw
from runner.data.tables import columns, giveaways, order
from runner.data.tables.cells import Cells
from runner.data.tables.columns import Account, Feature
from runner.data.tables.formats import open_file
from runner.data.tables.sheets import Sheet, require_memory
from runner.data.tables.totals import rows_of_sums, summary_rows
from runner.settings import Array, InputError, as_plain

RARE = 0.15  # of a class, beside the commonest
PUNCTUATION = re.compile(r"""[\s.,;:!'"_-]""")


def read_table(options: TableOptions) -> Raw:
    wanted = [] if options.target is None else [str(options.target)]
    exclude = [str(name) for name in options.exclude]
    with contextlib.ExitStack() as stack:
        paths = filter(None, (options.path, options.test_path))
        sheets = [stack.enter_context(open_file(path, options, wanted, exclude)) for path in paths]
        is_summary = np.concatenate([summary_rows(sheet) for sheet in sheets])
        reader = _Reader(options, sheets, is_summary)
        raw = reader.read()
        if reader.sums:  # they show only once the numbers are read, and have had a say in how
            is_summary[reader.sums] = True
            raw = _Reader(options, sheets, is_summary).read()
    return without_repeats(raw) if options.repeats == "drop" else raw


class _Reader:
    def __init__(self, options: TableOptions, sheets: list[Sheet], is_summary: Array) -> None:
        self.options, self.sheets, self.origin = options, sheets, sheets[0].origin
        self.faults = Faults(fault for sheet in sheets for fault in sheet.faults)
        self.account = Account(notes=[note for sheet in sheets for note in sheet.notes])
        self.kept = ~is_summary
        self.sums: list[int] = []  # rows with no label that turn out to hold the sums of the others
        if rows := (np.flatnonzero(is_summary) + 1).tolist():
            self.account.warnings.append(f"left out {len(rows):,} row(s) of totals or averages: row {listed(rows, 6)}")
        self.target, self.group, self.order_by = (
            next(iter(self._named(key, getattr(options, key))), None) for key in ("target", "group", "order_by")
        )
        self.declared, self.excluded = (
            self._named("categorical", *options.categorical),
            self._named("exclude", *options.exclude),
        )

    def read(self) -> Raw:
        names = self._feature_names()
        require_memory(self.origin, len(self.kept), len(names))
        self._drop_incomplete(names)
        test_rows = int(self.kept[self.sheets[0].rows :].sum())
        if self.options.test_path and not test_rows:
            self.faults.append(InputError(f"every row of {self.options.test_path} has a missing value"))

        y = classes = groups = times = None
        with self.faults.gathered():
            y, classes = self._target(self.target, test_rows) if self.target else (None, None)
        with self.faults.gathered():
            groups = self._groups(self.group, test_rows) if self.group else None
        with self.faults.gathered():
            times = self._times(self.order_by, test_rows) if self.order_by else None
        features = [feature for name in names for feature in self._features(name)]
        self.faults.refuse(self.options)
        if not features:
            left_out = joined(self.account.kinds["left out"])
            raise InputError(f"{self.origin} has no columns left to learn from; left out: {left_out or 'none'}")

        self._note_sums(features, None if classes else y)
        self._check_order(features, y, bool(classes))
        giveaways.find(self.options, features, self.target, y, classes, self.account)
        x = columns.assemble(self.origin, features)
        encoding = Encoding(
            classes=classes,
            features=x.shape[1],
            columns=[each.column for each in features],
            dialect=self._dialect(),
            unnamed=[name for name in self.sheets[0].names if name != self.target]
            if self.options.header is False
            else None,
        )
        warnings, questions = tuple(self.account.all_warnings()), tuple(self.account.questions)
        return Raw(x, y, encoding, test_rows, self.account.summary(), groups, times, warnings, questions)

    def _features(self, name: str) -> list[Feature]:
        """A column that cannot be read can always be left out."""
        try:
            cells = self._cells(name)
            return columns.read_features(cells, self.options, self._is_declared(cells), self.account)
        except Fault as fault:
            leaving_out = Fault(f"{fault}; or list the column in data.exclude", exclude=[name])
            self.faults.append(fault if fault.remedy else leaving_out)
            return []

    def _note_sums(self, features: list[Feature], y: Array | None) -> None:
        numbers = [*columns.plain_numbers(features).values(), *([] if y is None else [y])]
        self.sums = np.flatnonzero(self.kept)[rows_of_sums(numbers)].tolist()

    def _check_order(self, features: list[Feature], y: Array | None, has_classes: bool) -> None:
        if self.options.order_by is not None or self.group or self.options.test_path:
            return
        dates = [column["name"] for column, _ in features if column.get("part") == "time"]
        named = [name for name in self.sheets[0].names if order.is_named_like_a_time(name) and name != self.target]
        names = dict.fromkeys([*dates, *named, *self.excluded, *self.declared])
        if y is not None and (question := order.question(y, has_classes, names, self._cells)):
            self.account.questions.append(question)
        elif dates:
            self.account.notes.append(
                f"the rows are dated, but split at random. To test on the latest ones, as a forecast would be, add "
                f"{override('order_by', dates[0])}"
            )

    def _cells(self, name: str) -> Cells:
        return Cells(self.sheets, name, None if self.kept.all() else self.kept)

    def _is_declared(self, cells: Cells) -> bool:
        return cells.name in self.declared or cells.is_marked_categorical

    def _named(self, key: str, *names: Name | None) -> list[str]:
        """The names that the setting `key` holds, as the file spells them."""
        found = []
        for name in [str(name) for name in names if is_set(name)]:
            try:
                found.append(self.sheets[0].find(name))
            except InputError as error:
                advice = "If these are not its column names, set data.delimiter, data.skip_rows or data.header"
                self.faults.append(InputError(f"data.{key}: {error}. {advice}"))
        return found

    def _feature_names(self) -> list[str]:
        names = self.sheets[0].names
        if self.target and self.target in (self.group, *self.excluded):
            key = "group" if self.target == self.group else "exclude"
            raise InputError(f"data.target and data.{key} both name {self.target!r}")
        used = [name for name in names if name and name not in self.excluded]
        for name in [name for name, count in Counter(used).items() if count > 1]:
            problem = f"{self.origin} has several columns called {name!r}: set data.exclude, or rename them"
            self.faults.append(Fault(problem) if name == self.target else Fault(problem, exclude=[name]))
        self.account.kinds["left out"] += map(repr, self.excluded)
        self.account.kinds["left out"] += [f"unnamed column {n}" for n, name in enumerate(names, 1) if not name]
        return [name for name in used if name not in (self.target, self.group)]

    def _drop_incomplete(self, features: list[str]) -> None:
        """Rows with no target, group or time cannot be filled in. Under missing=drop, none are."""
        if self.options.missing == "refuse":
            return
        rows, needed = self.kept.sum(), list(filter(None, [self.target, self.group, self.order_by]))
        if self.options.missing == "drop":
            self._keep_complete([*needed, *features])
        self._keep_complete(needed)  # again, since a target can become readable once other rows are gone
        if dropped := rows - self.kept.sum():
            self.account.notes.append(f"dropped {dropped:,} of {rows:,} rows for missing values")

    def _keep_complete(self, names: list[str]) -> None:
        complete = np.ones(self.kept.sum(), bool)
        for name in names:
            with contextlib.suppress(Fault):  # which is met again when the column is read
                is_gap = np.isnan(self._values(name))
                complete &= ~is_gap
                if not complete.any():
                    raise InputError(
                        f"no row of {self.origin} is complete: column {name!r} lacks {is_gap.sum():,} values"
                    )
        self.kept[self.kept] = complete

    def _values(self, name: str) -> Array:
        """A column as any numbers that are NaN just where it has a gap."""
        cells = self._cells(name)
        if name == self.target:
            return columns.read_target(cells, self.options, self._is_declared(cells))[0]
        if not cells.words:
            return cells.numbers
        return cells.text_labels(as_written=True)[0] if cells.times is None else cells.times

    def _target(self, name: str, test_rows: int) -> tuple[Array, list[Any] | None]:
        cells = self._cells(name)
        y, classes = columns.read_target(cells, self.options, self._is_declared(cells))
        columns.refuse_gaps(cells, y)
        if y.min() == y.max():
            only = f"one class, {classes[0]!r}" if classes else f"one value, {y[0]:g}"
            raise InputError(f"the target {name!r} has only {only}, so there is nothing to learn")
        self.account.add("target", name)
        if not classes:
            return y, None
        if not (self.options.task or self._is_declared(cells)) and columns.identifies(len(classes), len(y)):
            raise Fault(
                f"the target {name!r} has {len(classes):,} labels in {len(y):,} rows, like an identifier. "
                "Set data.task=classification if these are the classes, or else check data.target",
                task="classification",
            )
        self._check_test_labels(y, classes, test_rows)
        columns.note_merged(cells, classes, self.account)
        shares = np.bincount(y.astype(int)) / len(y)
        if shares.min() < RARE * shares.max():
            self.account.notes.append(
                f"the class {classes[shares.argmin()]!r} has {100 * shares.min():.2g}% of the rows. If it matters as "
                "much as the others, an MLP takes model.class_weights=balanced metric=val/balanced_accuracy"
            )
        return y, classes

    def _check_test_labels(self, y: Array, classes: list[Any], test_rows: int) -> None:
        counts = np.bincount(y[: len(y) - test_rows].astype(int), minlength=len(classes))
        if counts.all():
            return
        known, new = ([classes[code] for code in np.flatnonzero(which)] for which in (counts, counts == 0))
        problem = (
            f"the labels {listed(new)} of {self.options.test_path} occur in no training row. "
            f"{self.origin} has {listed(known)}"
        )
        bare = {PUNCTUATION.sub("", label): label for label in known if isinstance(label, str)}
        pairs = [(label, bare.get(PUNCTUATION.sub("", str(label)))) for label in new]
        if all(same for _, same in pairs):
            raise Fault(f"{problem}. If only the spelling differs, data.replace can mend that", replace=pairs)
        raise Fault(f"{problem}. Take those rows out, or rename the labels with data.replace")

    def _groups(self, name: str, test_rows: int) -> Array:
        cells = self._cells(name)
        codes, labels = cells.labels(as_written=self._is_declared(cells))
        columns.refuse_gaps(cells, codes)
        groups = codes.astype(np.int64)
        if test_rows and len(shared := np.intersect1d(groups[:-test_rows], groups[-test_rows:])):
            raise InputError(
                f"data.group: {listed([labels[code] for code in shared], 4)} of {name!r} occur in both {self.origin} "
                f"and {self.options.test_path}, so these groups cannot stay whole"
            )
        self.account.notes.append(f"each of the {len(labels):,} groups of {name!r} stays whole")
        return groups

    def _times(self, name: str, test_rows: int) -> Array:
        cells = self._cells(name)
        times = cells.times if cells.words else cells.finite()
        if times is None:
            raise InputError(f"data.order_by needs numbers or dates, but {cells.where} holds {cells.words[0][:60]!r}")
        columns.refuse_gaps(cells, times)
        if test_rows and times[:-test_rows].max() > times[-test_rows:].min():
            raise InputError(
                f"data.order_by: {self.origin} has rows later in {name!r} than some of {self.options.test_path}"
            )
        self.account.notes.append(f"validation and test rows are the latest by {name!r}")
        return times

    def _dialect(self) -> dict[str, Any]:
        """How rows to predict from are read."""
        names = [each.name for each in fields(Dialect) if each.name not in ("sheet", "skip_footer", "skip_ragged")]
        dialect: dict[str, Any] = as_plain({name: getattr(self.options, name) for name in names})
        return dialect | {"header": self.options.header is not False}
