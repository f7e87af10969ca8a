# Momentum rises from `low` to optimizer.momentum, as is usual for RBMs (Hinton 2010).
#   python -m runner model=rbm momentum=ramp
_target_: runner.schedules.RampMomentum
low: null # null: 0.5, or optimizer.momentum if that is less
ramp_steps: null # null: a quarter of the run
