# AdamW that averages its weights in place of decaying the rate (Defazio et al. 2024).
#   python -m runner optimizer=schedule_free_adamw schedule=constant schedule.warmup_steps=50
_target_: runner.optimizers.ScheduleFreeAdamW
lr: ${model_default:lr.schedule_free_adamw} # the peak rate
momentum: 0.9 # where the gradient is taken: 0 at the iterate, 1 at the average
weight_decay: 0.0 # decoupled
clip_norm: null # the most that the whole gradient's norm may be; null: no clipping
beta2: 0.999
eps: 1e-8
