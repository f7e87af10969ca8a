# Momentum stays at optimizer.momentum.
#   python -m runner optimizer.momentum=0.5
_target_: runner.schedules.Momentum
