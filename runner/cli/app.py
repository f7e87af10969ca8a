"""The Hydra application."""

import contextlib
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig

from runner.cli import compose, errors  # noqa: F401 (compose registers the resolver that conf/ uses)
from runner.cli.arguments import tidy
from runner.cli.sweep import current
from runner.cli.user_files import read_headers_past_bom, read_without_passwords
from runner.records.plan import Plan
from runner.settings import InputError, build
from runner.tracking.address import Tracking, hide_password, resolve_uri
from runner.tracking.writer import Writer

if TYPE_CHECKING:  # `--help` should not wait for Numba and Matplotlib
    from runner.cli.session import Session

CONF = Path(__file__).parents[2] / "conf"

# On import, since a stock launcher's workers compose configs too, and load this module but never call `run`.
read_headers_past_bom()
read_without_passwords()


def run(arguments: list[str], writer: Writer) -> int:
    with contextlib.ExitStack() as stack:

        def open_session(config: DictConfig) -> "Session":
            from runner.cli.session import Session

            is_sweep = "hydra" in config
            with errors.as_exit_status():  # Hydra would turn a callback's exception into a mere warning
                master: Any = config if is_sweep else HydraConfig.instance().cfg
                current.session = session = Session(master, config, writer, is_sweep=is_sweep)
                stack.enter_context(session.study)
                if is_sweep:
                    session.start_sweep()
            return session

        current.open, current.session, sys.argv[1:] = open_session, None, tidy(arguments)
        os.environ["HYDRA_FULL_ERROR"] = "1"  # hand exceptions to us
        hydra.main(str(CONF), "config", version_base="1.3")(job)()
        if current.session:
            current.session.finish()
    return int(bool(current.session and current.session.study.failed))


def job(config: DictConfig) -> float | None:
    """Hydra's task function: it plans a command without -m, or trains one trial under a stock launcher."""
    if HydraConfig.get().mode == RunMode.MULTIRUN:
        from runner.cli.stock_job import train_job

        return train_job(Path(HydraConfig.get().runtime.output_dir))
    runtime = HydraConfig.get().runtime
    os.chdir(runtime.cwd)  # hydra.job.chdir would break relative paths
    with contextlib.suppress(OSError):  # Hydra has made the folder, and a refusal should not leave it behind, empty
        Path(os.path.relpath(runtime.output_dir)).rmdir()
    with errors.as_exit_status():
        current.open(config).plan_alone()
    return None


def resume(root: Path, tracking_uri: str | None, writer: Writer) -> int:
    from runner.tasks.base import Task
    from runner.tasks.study import Study

    root = root.resolve()
    if (plan := Plan.load(root)) is None:
        hint = f"; it is one trial of {root.parent}, so resume that" if (root.parent / "plan.json").exists() else ""
        raise InputError(f"{root} holds no plan.json, so there is nothing to resume{hint}")
    if tracking_uri:
        plan.shared["tracking"]["uri"] = hide_password(resolve_uri(tracking_uri))
    plan.shared["tracking"]["wait_seconds"] = max(plan.shared["tracking"]["wait_seconds"], Tracking.wait_seconds)
    sys.path.append(plan.directory)  # the user's modules, and relative paths to data, start from there
    with contextlib.suppress(FileNotFoundError):
        os.chdir(plan.directory)
    with Study(root, plan, writer, resuming=True) as study:
        build("task", plan.shared["task"], Task).run(study)
    return int(study.failed)
