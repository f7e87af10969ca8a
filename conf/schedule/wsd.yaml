# Warm-up, stable, decay: hold the peak, and fall only near the end (Hu et al. 2024).
#   python -m runner schedule=wsd schedule.warmup_steps=50
_target_: runner.schedules.Decay
max_lr: ${optimizer.lr} # the peak
warmup_steps: 0 # a straight rise to the first rate
warmup_fraction: 0.0 # or that rise as a share of the run
unit: step # of the times and lengths below: step or epoch
stable_fraction: 0.8 # of the run after warm-up
curve: linear # of the fall: linear or cosine
min_lr: 0.0 # the floor
