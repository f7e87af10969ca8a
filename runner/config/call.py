"""From a command's arguments to its plan, whether the shell or Python gave them."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, cast

from hydra._internal.callbacks import Callbacks
from hydra.core.hydra_config import HydraConfig
from hydra.core.plugins import Plugins
from hydra.types import HydraContext, RunMode, TaskFunction

from runner import masking
from runner.config.compose import Composer
from runner.config.environment import borrowed
from runner.config.loader import Loader
from runner.config.objects import Objects
from runner.config.secret import hide_copied_variables, variables_of
from runner.config.session import Session
from runner.config.sweep import PLUGIN, set_launcher
from runner.config.template import resolved
from runner.overrides import as_text, key_of
from runner.settings import build
from runner.study.active import ActiveStudy
from runner.study.plan import Plan
from runner.tracking.address import Tracking, settle
from runner.training.trial import SHARED


class Call:
    """The `arguments` are tidy. From Python there may also be `objects` among the choices, and keys of the `task`."""

    def __init__(
        self,
        arguments: Sequence[str],
        objects: Objects | None = None,
        task: Mapping[str, Any] | None = None,
        folder: Path | None = None,
    ) -> None:
        self.objects, task = objects or Objects(), masking.hide(dict(task or {}))
        with borrowed():
            self.loader = Loader(arguments)
            self.master = self.loader.master(without=self.objects.groups)
            hide_copied_variables(self.master)
            hydra = self.master.hydra
            is_sweep = hydra.mode == RunMode.MULTIRUN
            self.root = (folder or Path(hydra.sweep.dir if is_sweep else hydra.run.dir)).resolve()
            hydra.runtime.output_dir = hydra.sweep.dir = str(self.root).replace("${", r"\${")
            HydraConfig.instance().set_config(self.master)
            shared = resolved(self.master, SHARED)
            self.plan = Plan(shared, is_sweep, _flags(hydra), [*arguments], variables=variables_of(hydra.job))
        shared["tracking"]["uri"] = settle(build("tracking", shared["tracking"], Tracking).uri)
        shared["task"] = task if "_target_" in task else shared["task"] | task
        self.plan.arguments += [f"task.{key}={as_text(value)}" for key, value in task.items() if key != "_target_"]
        self.has_stock_launcher = is_sweep and not hydra.launcher._target_.startswith(PLUGIN)

    def start(self, study: ActiveStudy) -> None:
        """Plan the trials, and in a sweep train them too."""
        self.plan.objects = self.objects.choices(study.holding, tunes_rate="budget" in self.plan.shared["task"])
        composer, typed = Composer(self.loader.hydra, self.master, self.plan.objects), self.loader.typed
        session = Session(study, composer, typed)
        if not self.plan.is_sweep:
            return session.plan_alone()
        if self.has_stock_launcher:  # ours goes in front, so that every job is checked and planned
            stock = self.master.hydra.launcher
            set_launcher(self.master, {"_target_": f"{PLUGIN}.CohortLauncher", "_recursive_": False, "stock": stock})
        with borrowed():
            context = HydraContext(self.loader.hydra, Callbacks())
            sweeper = Plugins.instance().instantiate_sweeper(
                hydra_context=context, task_function=cast(TaskFunction, session), config=self.master
            )
        sweeper.sweep(typed)
        return session.end_sweep()


def _flags(hydra: Any) -> list[str]:
    """Those that say where the config files are."""
    flags = [] if hydra.job.config_name == "config" else [f"--config-name={hydra.job.config_name}"]
    flags += [f"--config-dir={each.path}" for each in hydra.runtime.config_sources if each.provider == "command-line"]
    return flags + [text for text in hydra.overrides.hydra if key_of(text) == "hydra.searchpath"]
