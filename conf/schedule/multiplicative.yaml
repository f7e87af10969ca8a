# The rate is multiplied after each epoch (MindSpore's MultiplicativeLRLambda).
#   python -m runner schedule=multiplicative schedule.gamma=0.9
_target_: runner.schedules.Geometric
max_lr: ${optimizer.lr} # the peak
warmup_steps: 0 # a straight rise to the first rate
warmup_fraction: 0.0 # or that rise as a share of the run
unit: epoch # of the times and lengths below: step or epoch
gamma: null # the factor at each change; null: the last change reaches a hundredth of the peak
every: 1 # between changes
