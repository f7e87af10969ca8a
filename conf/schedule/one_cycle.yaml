# One rise and one long fall (Smith and Topin 2017; PyTorch's OneCycleLR).
#   python -m runner schedule=one_cycle momentum=inverse
_target_: runner.schedules.OneCycle
max_lr: ${optimizer.lr} # the peak
warmup_steps: 0 # a straight rise to the first rate
warmup_fraction: 0.0 # or that rise as a share of the run
unit: step # of the times and lengths below: step or epoch
pct_start: 0.3 # the share of the run spent rising
anneal_strategy: cos # cos or linear
div_factor: 25.0 # peak / first rate
final_div_factor: 1e4 # first rate / last rate
three_phase: false # return to the first rate before the last fall
