# Cohorts run on a Slurm cluster, one to each task of a job array. Needs the `slurm` extra.
#   python -m runner -m 'seed=range(200)' executor=slurm executor.partition=short +executor.sbatch.account=lab
_target_: runner.training.slurm.Slurm
workers: null # the most tasks at once, with the trials spread over them; null: full cohorts, and no limit
partition: null # null: the cluster's default
minutes: 60 # a task's time limit; just before it, a built-in model is requeued, and your own code fails
timeout: null # the longest that one trial may take, in seconds or as in 90m or 2h; null: no limit
max_timeouts: 20 # how often one task may be requeued for that reason
cpus: null # for each task; null: backend.threads
gpus: null # for each task, as 1 or 'a100:1'; null: one with backend=cupy, else none
memory_gb: 4 # for each task; it also limits the size of a cohort
sbatch: {} # any other options of sbatch, by their long names: {account: lab, qos: low}
fail_fast: false # true: stop as soon as a trial raises
