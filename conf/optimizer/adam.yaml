# Adam (Kingma and Ba 2015), with PyTorch's values.
#   python -m runner optimizer=adam optimizer.beta2=0.99
_target_: runner.optimizers.Adam
lr: ${model_default:lr.adam} # the peak rate
momentum: 0.9 # β1
weight_decay: 0.0 # added to the gradient, times the weight
clip_norm: null # the most that the whole gradient's norm may be; null: no clipping
beta2: 0.999
eps: 1e-8
amsgrad: false
