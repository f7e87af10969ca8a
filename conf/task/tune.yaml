# Searches for better settings than today's, and tests the two on fresh seeds. See docs/tuning.md.
#   python -m runner tune --budget 25 --vary schedule=linear,cosine --vary optimizer.momentum=0.5..0.99
_target_: runner.tasks.Tune
vary: null # ranges and choices, beside the rate: {optimizer.momentum: 0.5..0.99, schedule: [linear, cosine]}
budget: 25 # at most so many full trainings, or so long, as in 90m or 2h
short: 0.111111 # a short run's share of the length; null: no short runs
seeds: null # the most fresh seeds in the test; null: as many as the budget pays for
margin: null # a gain within this, in the metric's units, is none; null: 1% of the best score
dry_run: false # true: print the plan, and train nothing
