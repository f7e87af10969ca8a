# Hydra's basic sweeper, with a limit on size and a quick check of every job. The default for -m.
_target_: hydra_plugins.runner_plugin.GridSweeper
max_batch_size: null
params: null
