"""What reaches a terminal, a pipe, and somebody who may only read."""

import contextlib
import io
import os
import shutil

import pytest

import runner
from runner.cli.main import execute
from tests.commands import Project

TINY = ["train.steps=8", "executor.workers=1", "tracking=none"]


@pytest.mark.slow
def test_a_run_finishes_in_silence_once_its_reader_has_gone(tmp_path):
    project = Project(tmp_path)
    with project.start(*TINY) as process:
        process.stdout.close()
        errors = process.stderr.read()
    assert process.returncode == 0
    assert "Stopped" not in errors
    assert "Broken" not in errors
    assert runner.results(project.latest).outcome == "completed"


def test_escape_codes_in_a_name_are_spelt_out(tmp_path):
    rows = [f"{name},{seed},{seed + len(name)}" for name in ("\x1b[2Jred\x9b", "b") for seed in range(3)]
    (project := Project(tmp_path)).write("runs.csv", "\n".join(["name,seed,val_loss", *rows]))
    output = project.run("judge", "runs.csv", "--candidate", "name", "--score", "val_loss")
    assert r"\x1b[2Jred" in output
    assert not set(output) & {"\x1b", "\x9b"}


def test_ls_lists_all_although_one_folder_is_read_only_and_one_is_closed(tmp_path):
    project = Project(tmp_path)
    project.run(*TINY, "hydra.run.dir=outputs/a")
    for name, mode in {"b": 0o555, "c": 0, "d": 0o755}.items():
        copy = shutil.copytree(tmp_path / "outputs" / "a", tmp_path / "outputs" / name)
        (copy / ".lock").touch(0o444)
        copy.chmod(mode)
    tmp_path.chmod(0o755)
    project.run("ls")  # which imports all that it needs
    with project.entered(), contextlib.ExitStack() as stack, contextlib.redirect_stdout(output := io.StringIO()):
        if os.geteuid() == 0:
            os.seteuid(65534)
            stack.callback(os.seteuid, 0)
        assert execute(["ls"]) == 0
    rows = [line.split()[:2] for line in output.getvalue().splitlines() if line.startswith("outputs")]
    assert sorted(rows) == [[f"outputs/{name}", "completed"] for name in "abd"]
