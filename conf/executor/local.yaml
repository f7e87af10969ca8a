# Cohorts run on this machine, one to a core.
#   python -m runner -m 'seed=range(20)' executor.workers=2
_target_: runner.training.executors.Local
workers: null # processes; null: the usable cores / backend.threads, or 1 for a script; 0: none, so that a debugger reaches your function
timeout: null # the longest that one trial may take, in seconds or as in 90m or 2h; null: no limit
gpus: null # cards for each trial of your own code; null: one each, or all of them with workers=1
fail_fast: false # true: stop as soon as a trial raises
