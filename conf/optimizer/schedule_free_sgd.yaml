# SGD that averages its weights in place of decaying the rate (Defazio et al. 2024).
#   python -m runner optimizer=schedule_free_sgd schedule=constant
_target_: runner.optimizers.ScheduleFreeSGD
lr: ${model_default:lr.schedule_free_sgd} # the peak rate
momentum: 0.9 # where the gradient is taken: 0 at the iterate, 1 at the average
weight_decay: 0.0 # added to the gradient, times the weight
clip_norm: ${model_default:clip_norm} # the most that the whole gradient's norm may be; null: no clipping
