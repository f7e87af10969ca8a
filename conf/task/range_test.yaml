# Raises the rate through a few short runs, and suggests a range and a peak (Smith 2017).
#   python -m runner task=range_test optimizer=adamw
_target_: runner.tasks.RangeTest
seeds: 5
steps: 300
min_lr: null # null: optimizer.lr / 1000
max_lr: null # null: optimizer.lr × 1000
