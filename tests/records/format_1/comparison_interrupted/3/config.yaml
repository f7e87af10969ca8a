seed: 0
metric: null
train:
  epochs: 30
  steps: 40
  batch_size: 32
  eval_every: 10
  log_grad_norm: false
  checkpoint_seconds: 30
tracking:
  uri: null
  experiment: runner
  wait_seconds: 30
task:
  _target_: runner.tasks.Train
model:
  _target_: runner.models.MLP
  hidden:
  - 2
  activation: relu
  dropout: 0.0
data:
  _target_: runner.data.Digits
  val_fraction: 0.15
  test_fraction: 0.2
  split_seed: 0
  binarize: false
  standardize: true
optimizer:
  _target_: runner.optimizers.SGD
  lr: 0.0125
  momentum: 0.9
  weight_decay: 0.0
  clip_norm: null
  dampening: 0.0
  nesterov: false
schedule:
  _target_: runner.schedules.Decay
  max_lr: 0.0125
  warmup_steps: 0
  unit: step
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
