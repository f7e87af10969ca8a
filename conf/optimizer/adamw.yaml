# Adam with decoupled weight decay (Loshchilov and Hutter 2019), with PyTorch's values.
#   python -m runner optimizer=adamw optimizer.weight_decay=0.1
_target_: runner.optimizers.AdamW
lr: ${model_default:lr.adamw} # the peak rate
momentum: 0.9 # β1
weight_decay: 0.01 # weights shrink by lr times this at each step
clip_norm: null # the most that the whole gradient's norm may be; null: no clipping
beta2: 0.999
eps: 1e-8
amsgrad: false
