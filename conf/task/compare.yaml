# Tunes and tests each candidate on many splits and seeds, and gives a verdict on each pair. See docs/comparing.md.
#   python -m runner task=compare 'task.schedules=[constant,linear,one_cycle]' 'task.optimizers=[sgd,adamw]'
_target_: runner.tasks.Compare
schedules: [] # each with each of `optimizers` is a candidate; with no candidates at all: constant, linear, cosine
optimizers: []
candidates: null # further ones, by name: {low: {optimizer.momentum: 0.5}, high: {optimizer.momentum: 0.95}}
cross: false # true: each named candidate is tried with each of `schedules` and `optimizers`
baseline: null # a candidate's name: judge only the pairs that hold it
tune_baseline: null # false: train the baseline as it is given; null: tune it, but ask if it sets its own rate
tune: null # settings tuned beside the rate: {optimizer.momentum: [0, 0.9]}; within a budget also ranges, as 0.5..0.99
across: null # conditions, each with a verdict of its own: {train.epochs: [2, 8, 32]}
conditions: null # whole conditions by name, such as data sets: {wine: {data.path: wine.csv, data.target: quality}, ...}
seeds: null # replicates, each with its own seed and split; null: 10, 20 or 40, until more would not change the advice
tuning_seeds: 1 # the first so many replicates also search as far as they must, to centre the rates of all
rates: 7 # tried in each replicate
rate_factor: 2.0 # between neighbouring rates
search: null # grid: try all those rates; climb: three, and more while they improve; null: climb for your own code
margin: null # differences within this, in the metric's units, are equivalent; null: 1% of the best score
budget: null # at most so many full trainings, or so long, as in 25, 90m or 2h; null: no limit
short: 0.111111 # within a budget, a short run's share of the length; null: no short runs
dry_run: false # true: print the plan and its cost, and train nothing
