"""A Python call, composed as the same settings would be on the command line."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from hydra._internal.callbacks import Callbacks
from hydra.core.hydra_config import HydraConfig
from hydra.core.plugins import Plugins
from hydra.types import HydraContext, RunMode
from omegaconf import DictConfig

from runner import masking
from runner.config.arguments import tidy
from runner.config.compose import Composer
from runner.config.environment import borrowed
from runner.config.loader import Loader
from runner.config.objects import KEYS, Objects
from runner.config.session import Session, make_plan
from runner.config.sweep import PLUGIN, Caller
from runner.overrides import as_text
from runner.settings import InputError, Settings, as_plain
from runner.study.active import ActiveStudy


class Call(Caller):
    def __init__(self, arguments: Sequence[str], keywords: Mapping[str, Any], folder: Path | None) -> None:
        self.objects, arguments, task = Objects(), list(arguments), dict[str, Any]()
        is_sweep = not {"-m", "--multirun"}.isdisjoint(arguments)
        for key, value in keywords.items():
            if key in KEYS or (key == "task" and isinstance(value, str)):
                arguments += self.objects.overrides(key, value, is_sweep=is_sweep)
            elif key == "task":
                task |= as_plain(value) if isinstance(value, Settings) else self.objects.named(value)
            else:
                task[key] = self.objects.named(value)
        task = masking.hide(task)
        with borrowed():
            self.loader = Loader(arguments := tidy(arguments))
            self.master = self.loader.master(without=self.objects.groups)
            hydra = self.master.hydra
            is_sweep |= hydra.mode == RunMode.MULTIRUN
            self.root = (folder or Path(hydra.sweep.dir if is_sweep else hydra.run.dir)).resolve()
            hydra.runtime.output_dir = hydra.sweep.dir = str(self.root).replace("${", r"\${")
            HydraConfig.instance().set_config(self.master)
            self.plan = make_plan(self.master, hydra, arguments, is_sweep=is_sweep)
        self.plan.shared["task"] = task if "_target_" in task else self.plan.shared["task"] | task
        self.plan.arguments += [f"task.{key}={as_text(value)}" for key, value in task.items() if key != "_target_"]
        if is_sweep and not hydra.launcher._target_.startswith(PLUGIN):
            raise InputError("Hydra's launchers take over the process, so they need the command line: set executor=")

    def start(self, study: ActiveStudy) -> None:
        """Plan the trials, and in a sweep train them too."""
        self.plan.objects = self.objects.choices(study.holding, tunes_rate="budget" in self.plan.shared["task"])
        composer = Composer(self.loader.hydra, self.master, self.plan.objects)
        typed = self.loader.typed
        self.session = session = Session(study, composer, typed)
        if not self.plan.is_sweep:
            return session.plan_alone(composer.trial(typed))
        with borrowed():
            context = HydraContext(self.loader.hydra, Callbacks())
            sweeper = Plugins.instance().instantiate_sweeper(
                hydra_context=context, task_function=self, config=self.master
            )
        sweeper.sweep(typed)
        return session.end_sweep()

    def open_sweep(self, master: DictConfig) -> Session:
        return self.session
