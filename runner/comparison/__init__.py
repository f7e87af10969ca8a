"""Runs a comparison, whatever its method.

- `planning`, `space`: one planned trial for each setting of each candidate, and the numbers that may be set in it.
- `driver`: asks the method for orders, trains them within the `budget`, and adds them to the `stored` history.
- `contest`: that history for the candidates under one condition, as a method sees it. Failures are dealt with here.
- `standings`: the findings, as a function of the history.
- `short`: short runs.
"""
