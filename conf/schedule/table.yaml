# The rate follows a table of times and multiples of the peak.
#   python -m runner schedule=table 'schedule.points=[[0,1],[500,0.1]]'
_target_: runner.schedules.Table
max_lr: ${optimizer.lr} # the peak
warmup_steps: 0 # a straight rise to the first rate
warmup_fraction: 0.0 # or that rise as a share of the run
unit: step # of the times and lengths below: step or epoch
points: null # [time, multiple] pairs from time 0; null: 1, 0.5, 0.1 and 0.01, a quarter of the run apart
interpolate: false # join the points with lines instead of holding each
