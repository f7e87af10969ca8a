# Stochastic gradient descent with momentum (MindSpore's kernel, which equals PyTorch's SGD).
#   python -m runner optimizer=sgd optimizer.nesterov=true
_target_: runner.optimizers.SGD
lr: "${by_model:{mlp: 0.05, rbm: 0.2}}" # the peak rate
momentum: 0.9
weight_decay: 0.0 # added to the gradient, times the weight
clip_norm: ${for_tables:1.0,null} # the most that the whole gradient's norm may be; null: no clipping
dampening: 0.0
nesterov: false # needs momentum above 0 and no dampening
