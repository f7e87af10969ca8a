"""Installed as hydra_plugins/runner_plugin.py. Hydra imports it in every application, so it stays light."""

from runner.config import sweep


class CohortLauncher(sweep.CohortLauncher):
    pass


class GridSweeper(sweep.GridSweeper):
    pass
