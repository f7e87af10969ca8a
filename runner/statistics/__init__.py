"""Scores in, verdicts out. Nothing here knows of studies, folders or sentences.

A verdict is reached in this order, a module for each step:

1. `samples`: each candidate's scores, signed so that more is better. `selection` makes one from the settings of a
   search, and `blocks` groups rows that follow each other in time.
2. `differences`: the gap between two candidates, with its `variance`. `ranking` orders them by that gap.
3. `pairs`: an interval around the gap, and from it "better", "equivalent" or "undecided". `divergence` adds a test.
4. `verdict`: the leader, and all the pairs, which share one error rate of 5%.
5. `looks`: whether to add replicates and judge again, and how the looks share that error rate.
6. `overall`: one verdict from those on many data sets.

`power` forecasts what would decide an undecided pair. `influence` finds one seed or data set that decides a mean.
"""
