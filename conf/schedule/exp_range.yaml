# The rate rises and falls, under a ceiling that decays (Smith 2017; DJL's CyclicalTracker).
#   python -m runner schedule=exp_range schedule.gamma=0.999
_target_: runner.schedules.Cyclical
max_lr: ${optimizer.lr} # the peak
warmup_steps: 0 # a straight rise to the first rate
warmup_fraction: 0.0 # or that rise as a share of the run
unit: step # of the times and lengths below: step or epoch
mode: exp_range
base_lr: null # the rate between cycles; null: a tenth of the peak
step_size_up: null # from trough to peak; null: four cycles in the run
step_size_down: null # null or 0: as step_size_up
gamma: null # exp_range's factor for each unit, 0 to 1; null: a tenth over the run
scale_fn: null # import path of a function that scales the height, in place of the mode
scale_mode: cycle # what scale_fn is given: the cycle, from 1, or the step
