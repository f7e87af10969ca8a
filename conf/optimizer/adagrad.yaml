# Adagrad (Duchi, Hazan and Singer 2011), with PyTorch's values.
#   python -m runner optimizer=adagrad schedule=constant
_target_: runner.optimizers.Adagrad
lr: ${model_default:lr.adagrad} # the peak rate
momentum: 0.0 # must stay 0
weight_decay: 0.0 # added to the gradient, times the weight
clip_norm: null # the most that the whole gradient's norm may be; null: no clipping
lr_decay: 0.0
initial_accumulator_value: 0.0
eps: 1e-10
