"""Scores in, verdicts out. Nothing here knows of studies, folders or sentences.

A verdict is reached in this order, a module for each step:

1. `samples`: each candidate's scores, signed so that more is better.
2. `differences`: the gap between two candidates, with its `variance`.
3. `pairs`: an interval around that gap, and from it "better", "equivalent" or "undecided".
4. `verdict`: the leader, and all the pairs, which share one error rate of 5%.
5. `looks`: whether to add replicates and judge again, and how the looks share that error rate.

`power` forecasts what would decide an undecided pair. `intervals` has the t interval that the others use.
"""
