"""What the tests of executors, launchers and stores have in common."""

import tempfile
from pathlib import Path

from runner.records.folder import Folder
from runner.study.plan import Plan
from runner.training.executors.jobs import FolderJob
from runner.training.run import Run
from runner.training.stop import Stop
from tests.commands import assert_mirrored, numbers, trial_folders, wait_for

MINE = Path(__file__).with_name("mine.py").read_text()
HELD = "optimizer._target_=mine.Held"


def hold(project):
    project.write("mine.py", MINE)
    project.write("hold", "")


def release(project):
    (project.path / "hold").unlink()


def wait_for_held(project, count):
    """Wait until `count` processes have begun to train, and return their ids."""
    wait_for(lambda: len(list(project.path.glob("held-*"))) >= count)
    return [int(path.name.removeprefix("held-")) for path in project.path.glob("held-*")]


def finish(process, status=0):
    output = "".join(process.communicate(timeout=240))
    assert process.returncode == status, output
    assert "Traceback" not in output
    return output


def all_numbers(root):
    return [numbers(folder) for folder in trial_folders(root)]


def numbers_alone(root):
    """The numbers of a sweep's jobs when each trains alone in this process, with the stock SGD."""
    with tempfile.TemporaryDirectory() as scratch:
        for number, trial in enumerate(Plan.load(root, trusted=True).trials):
            trial.config["optimizer"]["_target_"] = "runner.optimizers.SGD"
            FolderJob([Run(trial, Folder(Path(scratch, str(number))))]).train(Stop())
        return all_numbers(Path(scratch))


def assert_reported(project, root):
    """MLflow mirrors the sweep, and one of its runs has the report."""
    runs = assert_mirrored(project, root)
    assert len(runs) == len(trial_folders(root))
    assert sum("report.html" in project.artifacts(run) for run in runs) == 1
    return runs


def files_with(secret, folder):
    return [path for path in folder.rglob("*") if path.is_file() and secret.encode() in path.read_bytes()]
