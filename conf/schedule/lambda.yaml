# Your function of the current rate and the epoch just ended gives the next rate (MindSpore's LRScheduler).
#   python -m runner schedule=lambda schedule.fn=my_module.my_function
_target_: runner.schedules.Lambda
max_lr: ${optimizer.lr} # the peak
warmup_steps: 0 # a straight rise to the first rate
warmup_fraction: 0.0 # or that rise as a share of the run
unit: epoch # of the times and lengths below: step or epoch
fn: runner.schedules.time_decay # import path of fn(rate, epoch)
every: 1 # between calls
