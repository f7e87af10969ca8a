# Half cosines, each from the peak again (Loshchilov and Hutter 2017).
#   python -m runner schedule=cosine_restarts schedule.cycle_mult=2
_target_: runner.schedules.CosineRestarts
max_lr: ${optimizer.lr} # the peak
warmup_steps: 0 # a straight rise to the first rate
warmup_fraction: 0.0 # or that rise as a share of the run
unit: step # of the times and lengths below: step or epoch
min_lr: 0.0 # the floor
cycle_length: null # of the first cycle; null: four cycles in the run
cycle_mult: 1 # each cycle is this many times as long as the last
