# Momentum moves against the rate: optimizer.momentum at the lowest rate, and `low` at the peak.
#   python -m runner schedule=one_cycle momentum=inverse optimizer.momentum=0.95
_target_: runner.schedules.InverseMomentum
low: null # null: 0.1 below optimizer.momentum
