# Cohorts run on this machine, one to a core.
#   python -m runner -m 'seed=range(20)' executor.workers=2
_target_: runner.training.executors.Local
workers: null # processes; null: the usable cores / backend.threads
fail_fast: false # true: stop as soon as a trial raises
