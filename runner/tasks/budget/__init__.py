"""A comparison within a budget. docs/budget.md has the method.

`search` says what to train next, and `final` tests the best on fresh seeds. Both know scores and nothing else, so the
benchmark replays the very code that runs. `limits` says how much is left, and `spending` joins them to a study.
"""
