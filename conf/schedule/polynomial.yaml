# A fall to zero along a power of the time left (PyTorch's PolynomialLR).
#   python -m runner schedule=polynomial schedule.power=0.5
_target_: runner.schedules.Decay
max_lr: ${optimizer.lr} # the peak
warmup_steps: 0 # a straight rise to the first rate
warmup_fraction: 0.0 # or that rise as a share of the run
unit: step # of the times and lengths below: step or epoch
power: 2.0
min_lr: 0.0 # the floor
decay_length: null # null: the rest of the run
