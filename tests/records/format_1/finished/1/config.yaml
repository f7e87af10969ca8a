seed: 0
metric: null
train:
  epochs: 30
  steps: 60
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
  _target_: runner.models.RBM
  hidden: 4
  gibbs_steps: 1
  persistent: false
  sample_visible: true
  visible_bias: true
  hidden_bias: true
  centered: null
  ais_chains: 100
  ais_temperatures: 10000
data:
  _target_: runner.data.Digits
  val_fraction: 0.15
  test_fraction: 0.2
  split_seed: 0
  binarize: true
  standardize: false
optimizer:
  _target_: runner.optimizers.Adam
  lr: 0.03
  momentum: 0.9
  weight_decay: 0.0
  clip_norm: null
  beta2: 0.999
  eps: 1.0e-08
  amsgrad: false
schedule:
  _target_: runner.schedules.Plateau
  max_lr: 0.03
  warmup_steps: 0
  unit: step
  factor: 0.1
  patience: null
  threshold: 0.0001
  threshold_mode: rel
  cooldown: 0
  min_lr: 0.0
momentum:
  _target_: runner.schedules.Momentum
backend:
  _target_: runner.backends.NumPyBackend
  dtype: float32
  threads: 1
executor:
  _target_: runner.training.executors.Local
  workers: null
