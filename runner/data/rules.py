"""What each value of `data.rules` means. A stored run keeps its value, and so reads its table as it first did."""

from dataclasses import dataclass, replace


@dataclass(frozen=True, kw_only=True)
class Rules:
    """Each field is a way in which a release came to read some table differently. The defaults are today's.

    Reading a table that used to be refused needs no field, since no stored run holds such a table.
    """

    # Since 3
    accounts_for_lines: bool = True  # titles, units and notes are told from rows, and no stray quote swallows a row
    reads_as_shown: bool = True  # a workbook as Excel shows it: hidden sheets, merged cells, errors
    reads_accounts: bool = True  # (1.5), 1.5-, 1.5* and $-, and a unit that a few cells lack
    heeds_types: bool = True  # ARFF's dates, comments and fractions among its integers; Parquet's durations
    # Since 2
    finds_layout: bool = True  # single quotes, aligned columns, semicolons among decimal commas, a row of totals
    finds_spelling: bool = True  # decimal commas, thousands and units, without being told
    finds_kinds: bool = True  # dates, identifiers, rare categories, labels in another case. If not, text is categories
    checks_test_labels: bool = True  # a test file's labels must occur in training
    fills_after_reading: bool = True  # so that the fingerprint does not depend on the split


RULES = {3: Rules()}
RULES[2] = replace(RULES[3], accounts_for_lines=False, reads_as_shown=False, reads_accounts=False, heeds_types=False)
RULES[1] = replace(
    RULES[2],
    finds_layout=False,
    finds_spelling=False,
    finds_kinds=False,
    checks_test_labels=False,
    fills_after_reading=False,
)
UNSAVED = 1  # the rules of weights that name none
