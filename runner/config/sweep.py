"""Our sweeper and launcher. Hydra makes these objects itself, and gives them the session as the task function."""

import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, cast

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override, RangeSweep
from hydra.core.plugins import Plugins
from hydra.core.utils import JobReturn, JobStatus
from hydra.errors import HydraException
from hydra.plugins.launcher import Launcher
from hydra.plugins.sweeper import Sweeper
from hydra.types import HydraContext, TaskFunction
from omegaconf import DictConfig, flag_override

from runner.config.secret import NO_STORE

if TYPE_CHECKING:
    from runner.config.session import Session

PLUGIN = "hydra_plugins.runner_plugin"
MAX_JOBS = 100_000


def set_launcher(config: DictConfig, launcher: object) -> None:
    with flag_override(config.hydra, ["readonly", "struct"], False):
        config.hydra.launcher = launcher


class GridSweeper(Sweeper):
    """The grid of Hydra's basic sweeper, counted before it is built and checked as a whole before any job starts."""

    def __init__(self, max_batch_size: int | None = None, params: Mapping[str, str] | None = None) -> None:
        self.max_batch_size, self.params = max_batch_size or MAX_JOBS, params or {}

    def setup(self, *, hydra_context: HydraContext, task_function: TaskFunction, config: DictConfig) -> None:
        self.parser = OverridesParser.create(hydra_context.config_loader)
        launcher = Plugins.instance().instantiate_launcher(hydra_context, task_function, config)
        self.cohorts = cast(CohortLauncher, launcher)

    def sweep(self, arguments: list[str]) -> None:
        parsed = self.parser.parse_overrides([*(f"{key}={value}" for key, value in self.params.items()), *arguments])
        overrides = {override.get_key_element(): override for override in parsed}  # the last for a key wins
        if not 0 < (count := math.prod(map(_count, overrides.values()))) <= MAX_JOBS:
            raise HydraException(f"this sweep has {count:,} jobs; a sweep needs from 1 to {MAX_JOBS:,}")
        axes = ([f"{key}={value}" for value in _values(override)] for key, override in overrides.items())
        jobs = [list(job) for job in itertools.product(*axes)]
        self.cohorts.session.add(jobs, 0)
        for first in range(0, len(jobs), self.max_batch_size):
            for job in self.cohorts.launch(jobs[first : first + self.max_batch_size], first):
                _ = job.return_value  # raises what a stock launcher's job raised


def _values(override: Override) -> Iterable[str]:
    if not override.is_sweep_override():
        return [override.get_value_element_as_str()]
    if not override.is_discrete_sweep():
        raise HydraException(f"{override.input_line} has no grid: list its values, or use experiment=optuna")
    return override.sweep_string_iterator()


def _count(override: Override) -> int:
    if isinstance(sweep := override.value(), RangeSweep) and sweep.start is not None and sweep.stop is not None:
        estimate = math.ceil((sweep.stop - sweep.start) / sweep.step) if sweep.step else 0
        if not 0 < estimate <= MAX_JOBS:
            return max(estimate, 0)
    return sum(1 for _ in _values(override))


class CohortLauncher(Launcher):
    """Checks and plans a batch of jobs. Then it trains them together, or passes them to the chosen stock launcher."""

    def __init__(self, stock: Any = None) -> None:
        self.has_stock = stock is not None

    def setup(self, *, hydra_context: HydraContext, task_function: TaskFunction, config: DictConfig) -> None:
        self.session = cast("Session", task_function)
        self.session.check_sweep()
        self.session.expect_sweepers_files()
        self.session.show_axes()
        if self.has_stock:
            from runner.config.stock_job import train_job

            set_launcher(config, config.hydra.launcher.stock)
            self.stock = Plugins.instance().instantiate_launcher(hydra_context, train_job, config)

    def launch(self, job_overrides: Sequence[Sequence[str]], initial_job_idx: int) -> Sequence[JobReturn]:
        self.session.add(job_overrides, initial_job_idx)
        if self.has_stock:
            self.session.study.hand_over(range(initial_job_idx, initial_job_idx + len(job_overrides)))
            return self.stock.launch([[*job, NO_STORE] for job in job_overrides], initial_job_idx)
        objectives = self.session.objectives(initial_job_idx, len(job_overrides))
        return [
            JobReturn(list(overrides), status=JobStatus.COMPLETED, _return_value=objective)
            for overrides, objective in zip(job_overrides, objectives, strict=False)  # a preview has none
        ]
