"""The Hydra application: `python -m runner [overrides]`."""

import contextlib
import io
import os
import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import hydra
from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from hydra.types import TaskFunction
from omegaconf import DictConfig, OmegaConf

from runner.cli.printing import say
from runner.cli.terminal import Terminal
from runner.config.arguments import tidy
from runner.config.environment import CONF, VERSION_BASE, borrowed
from runner.config.errors import as_input_error
from runner.config.sweep import Caller
from runner.records.made import remove_empty
from runner.tracking.writer import Writer

if TYPE_CHECKING:  # `--help` should not wait for Numba and Matplotlib
    from runner.config.session import Session


def run(arguments: Sequence[str], writer: Writer) -> int:
    terminal, sys.argv[1:] = Terminal(), tidy(arguments)
    os.environ["HYDRA_FULL_ERROR"] = "1"  # hand exceptions to us
    with contextlib.ExitStack() as stack, borrowed(), as_input_error():
        app = App(sys.argv[1:], writer, terminal, stack)
        if any(re.match(r"(-c|-i|--cfg|--info)(=|$)", argument) for argument in app.arguments):
            printed = io.StringIO()
            stack.callback(lambda: say(printed.getvalue().rstrip()))
            stack.enter_context(contextlib.redirect_stdout(printed))
        hydra.main(str(CONF), "config", version_base=VERSION_BASE)(app)()
        if app.alone:
            app.plan_alone(*app.alone)
        elif app.session:
            app.session.end_sweep()
        if app.session:
            terminal.complete(app.session.study)
    return terminal.status


class App(Caller):
    """Hydra calls this for a command without -m, and hands it to our launcher for a sweep."""

    def __init__(self, arguments: list[str], writer: Writer, terminal: Terminal, stack: contextlib.ExitStack) -> None:
        self.arguments, self.writer, self.terminal, self.stack = arguments, writer, terminal, stack
        self.session: Session | None = None
        self.alone: tuple[Any, DictConfig, Any] | None = None

    def __call__(self, config: DictConfig) -> None:
        """Only take note: Hydra would dress up any error from here."""
        self.alone = HydraConfig.instance().cfg, config, GlobalHydra.instance().config_loader()

    def plan_alone(self, master: Any, config: DictConfig, loader: Any) -> None:
        from runner.config.compose import command_in, make_trial
        from runner.config.user_files import refuse_shadowed

        HydraConfig.instance().cfg = master
        root = Path(master.hydra.runtime.output_dir).resolve()
        count = OmegaConf.select(master, "hydra.callbacks.runner.new_folders", default=0)
        new_folders = [root, *root.parents][:count]
        self.stack.callback(remove_empty, new_folders)  # Hydra has made them, and a refusal should leave nothing behind
        refuse_shadowed(master.hydra)
        session = self._open(master, config, loader, root, new_folders)
        session.composer.command = command_in(config)
        if session.composer.implied(session.typed):
            session.plan_alone(session.composer.trial(session.typed))
        else:
            session.plan_alone(make_trial(config, master.hydra, session.typed))

    def open_sweep(self, master: DictConfig) -> "Session":
        return self._open(master, master, GlobalHydra.instance().config_loader(), Path(master.hydra.sweep.dir))

    def stock_job(self) -> TaskFunction:
        from runner.cli.stock_job import train_job

        return train_job

    def _open(
        self, master: DictConfig, config: DictConfig, loader: Any, root: Path, new_folders: list[Path] | None = None
    ) -> "Session":
        from runner.config.compose import Composer
        from runner.config.session import Session, make_plan
        from runner.study.active import ActiveStudy
        from runner.study.holding import Holding

        plan = make_plan(config, master.hydra, self.arguments, is_sweep=config is master)
        study = ActiveStudy(Holding(root, new_folders), plan, self.terminal, self.writer)
        self.stack.enter_context(self.terminal.holding(study))
        typed: Any = OmegaConf.to_container(master.hydra.overrides.task)  # unresolved, or ${oc.env:...} would be saved
        self.session = Session(study, Composer(loader, master), typed)
        return self.session
