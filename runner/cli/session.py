"""What one command holds while Hydra calls into it: through the task function, the sweeper and the launcher."""

import signal
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from hydra.core.global_hydra import GlobalHydra
from omegaconf import DictConfig, OmegaConf, flag_override

from runner.cli.compose import Composer, make_job, parse, resolved
from runner.cli.user_files import refuse_shadowed
from runner.records.plan import SHARED, Job, Plan
from runner.settings import InputError, build
from runner.tasks import Train
from runner.tasks.base import Task
from runner.tasks.study import Study
from runner.tasks.train import sum_up_sweep
from runner.tracking.address import Tracking, hide_password, resolve_uri, without_password
from runner.tracking.writer import Writer
from runner.training.run import Run
from runner.training.stop import Interrupted

PLUGIN = "hydra_plugins.runner_plugin"


class Session:
    def __init__(self, master: DictConfig, config: DictConfig, writer: Writer, *, is_sweep: bool) -> None:
        """`master` has Hydra's own node and `config` the rest; for a sweep they are one."""
        hydra = self.hydra = master.hydra
        self.config, self.composer = config, Composer(GlobalHydra.instance().config_loader(), master)
        self.shared = resolved(config, SHARED)
        self.task = build("task", self.shared["task"], Task)
        self.typed: list[str] = list(hydra.overrides.task)
        self.runs: list[Run] = []
        self.stock_launcher: DictConfig | None = None
        if any(text.lstrip("+").startswith("tracking=") and without_password(text) != text for text in self.typed):
            raise InputError("a password inside tracking={...} would be saved: write tracking.uri=... instead")
        plan = Plan(dict(self.shared), is_sweep, _flags(hydra))
        uri = resolve_uri(build("tracking", config.get("tracking"), Tracking).uri)
        plan.shared["tracking"] = self.shared["tracking"] | {"uri": hide_password(uri)}
        self.study = Study(Path(hydra.sweep.dir if is_sweep else hydra.runtime.output_dir), plan, writer)

    def start_sweep(self) -> None:
        """Check how a sweep is set up, and put our launcher in front of a stock one, so that we see every job."""
        launcher, sweeper = (self.hydra[part]._target_.startswith(PLUGIN) for part in ("launcher", "sweeper"))
        if not (isinstance(self.task, Train) or (self.task.can_sweep and launcher and sweeper)):
            raise InputError(f"task={self.hydra.runtime.choices.task} cannot run as this sweep: leave out -m")
        if OmegaConf.to_container(self.hydra.sweep)["subdir"] != "${hydra.job.num}":  # type: ignore[index,call-overload]
            raise InputError("hydra.sweep.subdir cannot be changed: trials' folders are found by their numbers")
        if str(self.hydra.sweeper.get("direction", "minimize")).removeprefix("Direction.") != "minimize":
            raise InputError("hydra.sweeper.direction must be minimize: `metric` is signed so that lower is better")
        if not launcher:
            self.stock_launcher = self.hydra.launcher
            self.set_launcher({"_target_": f"{PLUGIN}.CohortLauncher"})

    def set_launcher(self, launcher: object) -> None:
        with flag_override(self.hydra, ["readonly", "struct"], False):
            self.hydra.launcher = launcher

    def hand_over(self) -> None:
        """Get ready for a stock launcher. It would not look at `study.stop`, so a signal must raise instead."""
        self.study.begin()
        if self.study.stop:
            raise Interrupted
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, signal.default_int_handler)

    def plan_alone(self) -> None:
        refuse_shadowed(self.hydra)
        self.study.plan.jobs = self.task.plan(make_job(self.config, self.hydra, self.typed), self._compose)

    def add(self, batch: Sequence[Sequence[str]], first: int) -> list[Run]:
        """Compose and check those jobs of a sweep that are new, and return the runs of all in `batch`."""
        plan, known = self.study.plan, len(self.study.plan.jobs)
        fixed = {override.key_or_group for override in map(parse, self.typed) if not override.is_sweep_override()}
        for number, overrides in enumerate(batch[known - first :], known):
            job = self.composer.job(overrides, number, fixed)
            for key in SHARED:
                if job.config.get(key) != self.shared[key]:
                    raise InputError(f"{key} cannot be swept: it holds for the whole command")
            plan.jobs.append(job)
        if isinstance(self.task, Train):
            self.runs += self.study.prepare(plan.jobs[known:], known)
        is_search = "direction" in self.hydra.sweeper
        if is_search and len({run.trial.metrics[0] for run in self.runs}) > 1:
            raise InputError("these trials have different objectives: set `metric` to a score that all of them have")
        return self.runs[first : first + len(batch)]

    def finish(self) -> None:
        """Once Hydra is done: run the task, or sum up the sweep that the launcher has trained."""
        study = self.study
        if not (study.plan.is_sweep and isinstance(self.task, Train)):
            self.task.run(study)
            return
        if not self.runs:
            raise InputError("this sweep has no jobs")
        trials = study.results(self.runs)
        if not any(ended.completed for ended in trials):  # Optuna names a best trial even then
            (study.root / "optimization_results.yaml").unlink(missing_ok=True)
        sum_up_sweep(study, trials)

    def _compose(self, overrides: Sequence[str]) -> Job:
        """The command's config for plain training, with `overrides` in place of any that set the same keys."""
        replaced = {parse(text).key_or_group for text in overrides}
        replaced |= {"schedule.max_lr"} if "optimizer.lr" in replaced else set()
        keys = {text: parse(text).key_or_group for text in self.typed}
        kept = [text for text, key in keys.items() if key not in replaced and key.split(".")[0] != "task"]
        job = self.composer.job([*kept, *overrides])
        if job.choices.get("task") == "train":
            return job
        job = self.composer.job([*job.overrides, "task=train"])  # an experiment chose the task, and may set its keys
        return self.composer.job([*job.overrides, *(f"~task.{key}" for key in job.config["task"] if key != "_target_")])


def _flags(hydra: Any) -> list[str]:
    folders = [source.path for source in hydra.runtime.config_sources if source.provider == "command-line"]
    paths = [text for text in hydra.overrides.hydra if text.startswith("hydra.searchpath")]
    name = [] if hydra.job.config_name == "config" else [f"--config-name={hydra.job.config_name}"]
    return [*name, *(f"--config-dir={folder}" for folder in folders), *paths]
