# One schedule after another; here triangles and then a cosine.
#   python -m runner schedule=sequence 'schedule.milestones=[800]'
_target_: runner.schedules.Sequence
max_lr: ${optimizer.lr} # the peak
warmup_steps: 0 # a straight rise to the first rate
warmup_fraction: 0.0 # or that rise as a share of the run
unit: step # of the times and lengths below: step or epoch
milestones: null # when each later part takes over; null: equal shares
parts:
  - _target_: runner.schedules.Cyclical
    max_lr: ${schedule.max_lr}
  - _target_: runner.schedules.Decay
    max_lr: ${schedule.max_lr}
    curve: cosine
