# Stochastic gradient descent with momentum (MindSpore's kernel, which equals PyTorch's SGD).
#   python -m runner optimizer=sgd optimizer.nesterov=true
_target_: runner.optimizers.SGD
lr: ${model_default:lr.sgd} # the peak rate
momentum: 0.9
weight_decay: 0.0 # added to the gradient, times the weight
clip_norm: ${model_default:clip_norm} # the most that the whole gradient's norm may be; null: no clipping
dampening: 0.0
nesterov: false # needs momentum above 0 and no dampening
