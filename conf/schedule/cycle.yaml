# A triangle, then a steep fall below its base, repeated (ND4J's CycleSchedule).
#   python -m runner schedule=cycle schedule.cycle_length=500
_target_: runner.schedules.Cycle
max_lr: ${optimizer.lr} # the peak
warmup_steps: 0 # a straight rise to the first rate
warmup_fraction: 0.0 # or that rise as a share of the run
unit: step # of the times and lengths below: step or epoch
initial_lr: null # null: a tenth of the peak
cycle_length: null # null: four cycles in the run
annealing_length: null # of the fall; null: a tenth of the cycle, rounded half up
annealing_decay: 0.1 # the factor for each unit of the fall
