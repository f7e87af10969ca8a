"""What reaches a terminal, a pipe, and somebody who may only read."""

import contextlib
import fcntl
import io
import os
import pty
import re
import shutil
import struct
import termios

import pytest

import runner
from runner.cli.main import execute
from tests.commands import Project

pytestmark = pytest.mark.slow

TINY = ["train.steps=8", "executor.workers=1", "tracking=none"]


def on_a_terminal(project, *arguments, columns):
    """The lines that stay on the screen, and each text that was drawn over."""
    screen, device = pty.openpty()
    fcntl.ioctl(device, termios.TIOCSWINSZ, struct.pack("4H", 24 * bool(columns), columns, 0, 0))
    project.environment |= {"NO_COLOR": "1", "COLUMNS": ""}
    with project.start(*arguments, stdout=device, stderr=device) as process:
        os.close(device)
        written = b""
        with (
            contextlib.suppress(OSError),
            os.fdopen(screen, "rb", buffering=0) as reader,
        ):  # Linux ends it with an error
            while more := reader.read(4096):
                written += more
    assert process.returncode == 0, written.decode()
    lines = [line.split("\r") for line in written.decode().split("\r\n")]
    return [line[-1] for line in lines if line[-1]], [text for line in lines for text in line[:-1] if text.strip()]


def percentages(bars):
    return [int(re.match(r" *(\d+)%\|", bar)[1]) for bar in bars]


@pytest.mark.parametrize("columns", [100, 0])
def test_a_sweep_has_one_bar_with_the_best_so_far_and_ends_with_one_link(project, columns):
    project.write("train.py", "import sys, time; time.sleep(0.3); print(f'val_loss={sys.argv[1]}')")
    sweep = ["-m", "model.settings.x=0.5,0.25,nan,nan,0.75,1", "model.scores={val/loss:val_loss}"]
    lines, bars = on_a_terminal(project, *sweep, "--", "python", "train.py", "{x}", columns=columns)
    assert percentages(bars) == sorted(percentages(bars))
    assert max(map(len, bars)) < (columns or 80)
    assert any("2 diverged" in bar and "0.25" in bar for bar in bars)
    ending = lines[next(place for place, line in enumerate(lines) if "x=0.25" in line) :]
    assert len(lines) - len(ending) <= 2  # where to watch, and where the score came from
    assert not any("%|" in line for line in lines)
    assert "report.html" in ending[-2]
    assert [line for line in ending if "http" in line] == ending[-1:]


@pytest.mark.parametrize("limit", ["task.budget=12", "task.seeds=2"])
def test_a_comparison_has_one_bar_for_all_its_batches_with_the_standings(project, limit):
    script = "import math, random, sys, time; time.sleep(0.5); random.seed(sys.argv[3])\n"
    script += "loss = abs(math.log(float(sys.argv[1]) / 0.01)) / 9 + len(sys.argv[2]) + random.random() / 99\n"
    project.write("train.py", script + "print(f'val_loss={loss}')")
    comparison = ["task=compare", "task.schedules=[wsd,linear]", limit, "task.rates=3", "optimizer.lr=0.01"]
    comparison += ["tracking=none", "model.scores={val/loss:val_loss}"]
    command = ["--", "python", "train.py", "{lr}", "{schedule}", "{seed}"]
    lines, bars = on_a_terminal(project, *comparison, *command, columns=100)
    shares = percentages(bars)
    assert shares[shares.index(0) :] == sorted(shares)
    assert shares[-1] > 50
    assert any(re.search(r"wsd [\d.]+, linear [\d.]+", bar) for bar in bars)
    assert next(place for place, line in enumerate(lines) if line.startswith("Use wsd")) <= 3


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
