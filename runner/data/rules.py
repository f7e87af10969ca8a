"""What each value of `data.rules` means. A stored run keeps its value, and so reads its table as it first did.

The code that only earlier rules run is in tables/earlier_marks.py and tables/earlier_reader.py.
"""

from dataclasses import dataclass, replace


@dataclass(frozen=True, kw_only=True)
class Rules:
    """Each field is a step that some earlier release did not take. The defaults are today's.

    Reading a table that used to be refused needs no field, since no stored run holds such a table.
    """

    # Since 3
    accounts_for_lines: bool = True  # units and notes are told from rows, and no stray quote swallows a row
    reads_as_shown: bool = True  # a workbook as Excel shows it: hidden sheets, merged cells, errors
    reads_accounts: bool = True  # (1.5), 1.5-, 1.5* and $-, and a unit that a few cells lack
    heeds_types: bool = True  # ARFF's dates, comments and fractions among its integers; Parquet's durations
    # Since 2
    finds_spelling: bool = True  # decimal commas, thousands and units, without being told


RULES = {3: Rules()}
RULES[2] = Rules(accounts_for_lines=False, reads_as_shown=False, reads_accounts=False, heeds_types=False)
RULES[1] = replace(RULES[2], finds_spelling=False)
UNSAVED = 1  # the rules of weights that name none
