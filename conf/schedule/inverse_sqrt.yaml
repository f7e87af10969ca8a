# The rate falls as one over the root of time (Vaswani et al. 2017).
#   python -m runner schedule=inverse_sqrt schedule.warmup_steps=50
_target_: runner.schedules.InverseSqrt
max_lr: ${optimizer.lr} # the peak
warmup_steps: 0 # a straight rise to the first rate
warmup_fraction: 0.0 # or that rise as a share of the run
unit: step # of the times and lengths below: step or epoch
timescale: null # null: the warm-up, or without warm-up a twentieth of the run
