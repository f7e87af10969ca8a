# Tunes each candidate's rate, retests it on fresh seeds, and gives a verdict on each pair.
#   python -m runner task=compare 'task.schedules=[constant,linear,one_cycle]' 'task.optimizers=[sgd,adamw]'
_target_: runner.tasks.Compare
schedules: [] # each with each of `optimizers` is a candidate; with no candidates at all: constant, linear, cosine
optimizers: []
candidates: null # further ones, by name: {low: {optimizer.momentum: 0.5}, high: {optimizer.momentum: 0.95}}
seeds: 10 # for the final runs
tuning_seeds: 2 # at each rate
rates: 7 # in the first grid, which is centred on optimizer.lr
rate_factor: 2.0 # between neighbouring rates
margin: null # differences within this, in the metric's units, are equivalent; null: 1% of the best score
