# The peak rate throughout.
#   python -m runner schedule=constant optimizer.lr=0.03
_target_: runner.schedules.Constant
max_lr: ${optimizer.lr} # the peak
warmup_steps: 0 # a straight rise to the first rate
warmup_fraction: 0.0 # or that rise as a share of the run
unit: step
