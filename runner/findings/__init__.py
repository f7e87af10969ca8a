"""What a comparison found, as plain data. It is stored, so that a result opens without its search or its statistics.

- `stored`: `Findings` and its parts, which are all that a reader needs.
- `trained`: the findings of a comparison that we trained, from its candidates' runs.
- `judged`: those of runs that were made elsewhere.
- `verdicts`: what both take from the statistics.
"""
