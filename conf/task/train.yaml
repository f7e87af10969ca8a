# Trains one run, or with -m a sweep.
#   python -m runner task=train
_target_: runner.tasks.Train
