# Stacks a sweep's jobs into cohorts and hands them to the executor. The default for -m.
_target_: hydra_plugins.runner_plugin.CohortLauncher
