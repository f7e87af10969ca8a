"""One command on its way from a composed config to a result, whether the shell or Python gave it."""

import itertools
import math
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from typing import Any

from hydra.core.override_parser.types import FloatRange, RangeSweep
from omegaconf import OmegaConf

from runner.config.arguments import parse
from runner.config.compose import Composer
from runner.config.errors import NO_SWEEP, as_input_error
from runner.config.sweep import MAX_JOBS, PLUGIN
from runner.overrides import key_of, with_values
from runner.settings import InputError
from runner.study.active import ActiveStudy
from runner.tasks import Train
from runner.tasks.base import task_of
from runner.tasks.comparing import Comparing
from runner.training.trial import SHARED, Trial

HYDRA_CONFIG, OPTUNA_RESULTS = "multirun.yaml", "optimization_results.yaml"  # what other sweepers than ours write


class Session:
    def __init__(self, study: ActiveStudy, composer: Composer, typed: Sequence[str]) -> None:
        self.study, self.composer, self.typed = study, composer, typed
        self.task, self.hydra = task_of(study), composer.master.hydra
        if self.task.trains:
            study.mirroring.prepare()
        if self.task.trains and (study.plan.is_sweep or isinstance(self.task, Comparing)):
            study.dispatcher.start_a_worker()  # which loads while the trials are planned

    def plan_alone(self) -> None:
        self.study.add(self.task.plan(self.composer.trial(self.typed), self.compose))

    def check_sweep(self) -> None:
        is_ours = self.hydra.sweeper._target_.startswith(PLUGIN) and "stock" not in self.hydra.launcher
        if not (isinstance(self.task, Train) or (self.task.can_sweep and is_ours)):
            advice = f". {NO_SWEEP}" if isinstance(self.task, Comparing) else ""
            raise InputError(f"task={self.hydra.runtime.choices.task} cannot run as this sweep: leave out -m{advice}")
        if OmegaConf.to_container(self.hydra.sweep)["subdir"] != "${hydra.job.num}":  # type: ignore[index,call-overload]
            raise InputError("hydra.sweep.subdir cannot be changed: trials' folders are found by their numbers")
        if str(self.hydra.sweeper.get("direction", "minimize")).removeprefix("Direction.") != "minimize":
            raise InputError("hydra.sweeper.direction must be minimize: `metric` is signed so that lower is better")
        if self.hydra.sweeper.get("storage") and _major("optuna") < 3 and _major("sqlalchemy") >= 2:
            raise InputError(
                f"hydra.sweeper.storage cannot be used: Optuna {version('optuna')} needs SQLAlchemy 1.4 for it, and "
                f"{version('sqlalchemy')} is installed. Leave it out: results.csv and MLflow keep every trial"
            )

    def expect_sweepers_files(self) -> None:
        if not self.hydra.sweeper._target_.startswith(PLUGIN):
            self.study.holding.expect(self.study.root / name for name in (HYDRA_CONFIG, OPTUNA_RESULTS))

    def show_axes(self) -> None:
        """Hydra drops the first of two lists for one key, and a range of fractions may gain its end by rounding."""
        overrides = list(map(parse, self.typed))
        for place, override in enumerate(overrides):
            key, sweep = override.key_or_group, override.value()
            if override.is_sweep_override() and any(later.key_or_group == key for later in overrides[place + 1 :]):
                self.study.observer.warn(
                    f"{override.input_line} is dropped, since {key} is given again: join the lists"
                )
            elif isinstance(sweep, RangeSweep) and isinstance(values := sweep.range(), FloatRange):
                if (found := list(itertools.islice(values, MAX_JOBS))) and math.isclose(found[-1], sweep.stop or 0):
                    self.study.observer.warn(f"{override.input_line} includes its end, {sweep.stop}, through rounding")
                shown = [f"{value:g}" for value in found]
                if len(shown) > 12:
                    shown = [*shown[:9], "...", shown[-1]]
                self.study.observer.say(f"{key}: {', '.join(shown)}")

    def add(self, batch: Sequence[Sequence[str]], first: int) -> None:
        """Compose and check those jobs of a sweep that are new."""
        planned, shared = self.study.plan.trials, self.composer.shared
        fixed = {override.key_or_group for override in map(parse, self.typed) if not override.is_sweep_override()}
        new = enumerate(batch[len(planned) - first :], len(planned))
        trials = [self.composer.trial(overrides, number, fixed) for number, overrides in new]
        for key in SHARED:
            if any(trial.config.get(key) != shared[key] for trial in trials):
                raise InputError(f"{key} cannot be swept: it holds for the whole command")
        self.study.add(trials)
        if "direction" in self.hydra.sweeper and len({trial.metrics[0] for trial in planned}) > 1:
            raise InputError("these trials have different objectives: set `metric` to a score that all of them have")

    def objectives(self, first: int, count: int) -> list[float]:
        """Train a batch of the sweep's jobs."""
        if not isinstance(self.task, Train):
            return []
        return [run.objective for run in self.study.run(self.study.plan.trials[: first + count])[first:]]

    def end_sweep(self) -> None:
        if not (trials := self.study.plan.trials):
            raise InputError("this sweep has no jobs")
        if "direction" in self.hydra.sweeper and not any(run.completed for run in self.study.run(trials)):
            self.study.made.remove([self.study.root / OPTUNA_RESULTS])  # it names a best one even then

    def compose(self, values: Mapping[str, Any]) -> Trial:
        """The command's config for plain training, with `values` in place of what it gives for the same keys."""
        overrides = with_values([text for text in self.typed if key_of(text).split(".")[0] != "task"], values)
        with as_input_error():
            trial = self.composer.trial(overrides)
        if trial.choices.get("task") == "train":
            return trial
        overrides.append("task=train")  # an experiment chose the task, and may set its keys
        keys = self.composer.trial(overrides).config["task"].keys() - {"_target_"}
        return self.composer.trial([*overrides, *(f"~task.{key}" for key in sorted(keys))])


def _major(package: str) -> int:
    return int(version(package).partition(".")[0])
