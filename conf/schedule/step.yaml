# The rate is multiplied every few epochs (MindSpore's StepLRLambda, PyTorch's StepLR).
#   python -m runner schedule=step schedule.step_size=10 schedule.gamma=0.1
_target_: runner.schedules.Geometric
max_lr: ${optimizer.lr} # the peak
warmup_steps: 0 # a straight rise to the first rate
warmup_fraction: 0.0 # or that rise as a share of the run
unit: epoch # of the times and lengths below: step or epoch
gamma: null # the factor at each change; null: the last change reaches a hundredth of the peak
step_size: null # between changes; null: a quarter of the run
every: 1 # MindSpore's callback period: changes come at common multiples of both
