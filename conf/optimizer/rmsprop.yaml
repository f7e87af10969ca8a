# RMSprop (Tieleman and Hinton 2012), with PyTorch's values.
#   python -m runner optimizer=rmsprop optimizer.centered=true
_target_: runner.optimizers.RMSprop
lr: ${model_default:lr.rmsprop} # the peak rate
momentum: 0.0
weight_decay: 0.0 # added to the gradient, times the weight
clip_norm: null # the most that the whole gradient's norm may be; null: no clipping
alpha: 0.99 # the memory of the squared gradients
eps: 1e-8
centered: false
