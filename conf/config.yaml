# One run:  python -m runner schedule=triangular2 optimizer.momentum=0.9
# A sweep:  python -m runner -m schedule=linear,cosine optimizer.lr=0.03,0.1 'seed=range(5)'
defaults:
  - _self_
  - task: train
  - model: mlp
  - data: digits
  - optimizer: sgd
  - schedule: linear
  - momentum: constant
  - backend: numpy
  - executor: local
  - tracking: null # mlflow, unless none is chosen. Left open, so that an experiment may add a file of its own
  - hydra/sweeps
  - experiment: null
  - override hydra/help: runner
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

seed: 0 # decides the first weights, the batch order, dropout and Gibbs noise, but not the data split
metric: null # the validation score that ranks, tunes and drives plateau; null: val/loss, or an RBM's likelihood

train:
  epochs: 30
  steps: null # updates; where given, wins over epochs
  batch_size: 32
  short_batch: scaled # an epoch's last batch, if under half full, takes a step that much shorter; full: a whole one
  keep: last # the weights to test and save; best: those of the evaluation with the best validation score
  eval_every: null # steps between validation scores; null: an epoch
  log_grad_norm: false # log train/grad_norm, before clipping, at every step
  checkpoint_seconds: 30

tracking:
  enabled: true
  uri: null # null: MLFLOW_TRACKING_URI, else sqlite:///outputs/mlflow.db
  experiment: runner
  wait_seconds: 30 # after training, how long a store may stay out of reach before the rest is left to `resume`

hydra:
  run:
    dir: outputs/${now:%Y-%m-%d}/${now:%H-%M-%S-%f}
  sweep:
    dir: outputs/${now:%Y-%m-%d}/${now:%H-%M-%S-%f}
  output_subdir: null # each run folder has its own config.yaml
  job:
    name: runner
