# The rate is cut whenever the validation metric stalls (PyTorch's ReduceLROnPlateau).
#   python -m runner schedule=plateau schedule.patience=2
_target_: runner.schedules.Plateau
max_lr: ${optimizer.lr} # the peak
warmup_steps: 0 # a straight rise to the first rate
warmup_fraction: 0.0 # or that rise as a share of the run
unit: step # of the times and lengths below: step or epoch
factor: 0.1
patience: null # evaluations without progress to put up with; null: a tenth of them all
threshold: 1e-4 # the least change that is progress
threshold_mode: rel # rel or abs
cooldown: 0 # evaluations to ignore after a cut
min_lr: 0.0 # the floor
