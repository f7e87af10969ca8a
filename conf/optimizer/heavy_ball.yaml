# Momentum with the rate inside the velocity, and L1 and L2 penalties (the Aparapi CD trainer's rule).
#   python -m runner optimizer=heavy_ball optimizer.l1=1e-4
_target_: runner.optimizers.HeavyBall
lr: ${model_default:lr.heavy_ball} # the peak rate
momentum: 0.9
weight_decay: 0.0 # L2; not on biases
clip_norm: ${model_default:clip_norm} # the most that the whole gradient's norm may be; null: no clipping
l1: 0.0 # not on biases
