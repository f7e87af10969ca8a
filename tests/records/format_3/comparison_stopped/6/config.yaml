seed: 3
metric: null
train:
  epochs: 30
  steps: 100
  batch_size: 32
  short_batch: scaled
  keep: last
  eval_every: null
  log_grad_norm: false
  checkpoint_seconds: 30
tracking:
  enabled: false
  uri: null
  experiment: runner
  wait_seconds: 30
task:
  _target_: runner.tasks.Train
model:
  _target_: runner.models.MLP
  hidden:
  - 3
  activation: relu
  dropout: 0.0
  class_weights: null
data:
  _target_: runner.data.Digits
  val_fraction: 0.15
  test_fraction: 0.2
  split_seed: 0
  stratify: false
  replicate: 3
  all_rows: false
  binarize: false
  standardize: true
optimizer:
  _target_: runner.optimizers.SGD
  lr: 0.05
  momentum: 0.9
  weight_decay: 0.0
  clip_norm: null
  dampening: 0.0
  nesterov: false
schedule:
  _target_: runner.schedules.Decay
  max_lr: 0.05
  warmup_steps: 0
  warmup_fraction: 0.0
  unit: step
  curve: cosine
  min_lr: 0.0
  decay_length: null
momentum:
  _target_: runner.schedules.Momentum
backend:
  _target_: runner.backends.NumPyBackend
  dtype: float32
  threads: 1
executor:
  _target_: runner.training.executors.Local
  workers: 1
  timeout: null
  gpus: null
  fail_fast: false
