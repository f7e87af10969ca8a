"""Results: what the terminal, the report and a notebook show. `findings` has the facts of a comparison.

- `report`: sections, and how they become text and a page. `result` is what every result has.
- `comparisons`: the one result of every comparison. Other tasks have a file each.
- `prose`: the sentences. `tables`, `latex` and `digits`: the tables.
- `plots`: the figures. Only these import Matplotlib, which is slow, so a result imports them when it needs its page.
"""
