# @package _global_
# Lets Optuna search the rate, momentum and schedule. Needs the `optuna` extra.
#   python -m runner -m experiment=optuna
defaults:
  - override /hydra/sweeper: optuna

hydra:
  sweeper:
    direction: minimize # the objective is `metric`, signed so that lower is better
    n_trials: 64
    n_jobs: 16 # suggestions at a time; they train together
    sampler:
      seed: 0
    params:
      optimizer.lr: tag(log, interval(0.001, 3))
      optimizer.momentum: interval(0, 0.99)
      schedule: choice(linear, cosine, one_cycle)
