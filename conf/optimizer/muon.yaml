# Orthogonalised momentum for matrices, and AdamW for biases (Jordan et al. 2024).
#   python -m runner optimizer=muon optimizer.lr=0.01
_target_: runner.optimizers.Muon
lr: ${model_default:lr.muon} # the peak rate
momentum: 0.95
weight_decay: 0.0 # decoupled
clip_norm: null # the most that the whole gradient's norm may be; null: no clipping
nesterov: true
ns_steps: 5 # Newton–Schulz iterations
beta2: 0.999 # for the biases
eps: 1e-8 # for the biases
