"""Our sweeper, launcher and callback. Hydra makes these objects itself, so they meet the command in `current`."""

import itertools
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override, RangeSweep
from hydra.core.plugins import Plugins
from hydra.core.utils import JobReturn, JobStatus
from hydra.errors import HydraException
from hydra.experimental.callback import Callback
from hydra.plugins.launcher import Launcher
from hydra.plugins.sweeper import Sweeper
from hydra.types import HydraContext, TaskFunction
from omegaconf import DictConfig

if TYPE_CHECKING:
    from runner.cli.session import Session

MAX_JOBS = 100_000


class current:
    """The running command."""

    open: Callable[[DictConfig], "Session"]
    session: "Session | None" = None


def _session() -> "Session":
    if current.session is None:
        raise RuntimeError("sweeps need the callback hydra.callbacks.runner, and `python -m runner` to start them")
    return current.session


class SweepCallback(Callback):
    """Opens the study on the submitting side, whichever launcher and sweeper are used."""

    def on_multirun_start(self, config: DictConfig, **kwargs: Any) -> None:
        current.open(config)


class GridSweeper(Sweeper):
    """The grid of Hydra's basic sweeper, counted before it is built and checked as a whole before any job starts."""

    def __init__(self, max_batch_size: int | None = None, params: Mapping[str, str] | None = None) -> None:
        self.max_batch_size, self.params = max_batch_size or MAX_JOBS, params or {}

    def setup(self, *, hydra_context: HydraContext, task_function: TaskFunction, config: DictConfig) -> None:
        self.parser = OverridesParser.create(hydra_context.config_loader)
        self.launch = Plugins.instance().instantiate_launcher(hydra_context, task_function, config).launch

    def sweep(self, arguments: list[str]) -> None:
        parsed = self.parser.parse_overrides([*(f"{key}={value}" for key, value in self.params.items()), *arguments])
        overrides = {override.get_key_element(): override for override in parsed}  # the last for a key wins
        if not 0 < (count := math.prod(map(_count, overrides.values()))) <= MAX_JOBS:
            raise HydraException(f"this sweep has {count:,} jobs; a sweep needs from 1 to {MAX_JOBS:,}")
        axes = ([f"{key}={value}" for value in _values(override)] for key, override in overrides.items())
        jobs = [list(job) for job in itertools.product(*axes)]
        _session().add(jobs, 0)
        for first in range(0, len(jobs), self.max_batch_size):
            for job in self.launch(jobs[first : first + self.max_batch_size], first):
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

    stock: Launcher | None = None

    def setup(self, *, hydra_context: HydraContext, task_function: TaskFunction, config: DictConfig) -> None:
        if (session := _session()).stock_launcher is not None:
            session.set_launcher(session.stock_launcher)
            self.stock = Plugins.instance().instantiate_launcher(hydra_context, task_function, config)

    def launch(self, job_overrides: Sequence[Sequence[str]], initial_job_idx: int) -> Sequence[JobReturn]:
        session = _session()
        runs = session.add(job_overrides, initial_job_idx)
        if self.stock:
            session.hand_over()
            return self.stock.launch(job_overrides, initial_job_idx)
        return [
            JobReturn(ended.run.job.overrides, status=JobStatus.COMPLETED, _return_value=ended.objective)
            for ended in (session.study.train(runs) if runs else ())
        ]
