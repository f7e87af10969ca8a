"""A comparison within a budget. docs/budget.md has the method.

`search` says what to train next, and `final` tests the best on fresh seeds. Both know scores and nothing else, so the
benchmark replays the very code that runs.

The rest joins them to a study. `condition` turns their trainings into trials, of the `lengths` that were planned.
`account` goes through what the journal lists, and `spending` adds to it within the `limits`. `outlook` foretells that.
"""
