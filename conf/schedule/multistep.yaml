# The rate is multiplied at the given times (PyTorch's MultiStepLR).
#   python -m runner schedule=multistep schedule.unit=epoch 'schedule.milestones=[10,20]'
_target_: runner.schedules.MultiStep
max_lr: ${optimizer.lr} # the peak
warmup_steps: 0 # a straight rise to the first rate
warmup_fraction: 0.0 # or that rise as a share of the run
unit: step # of the times and lengths below: step or epoch
milestones: null # null: at a half and three quarters of the run
gamma: 0.1
