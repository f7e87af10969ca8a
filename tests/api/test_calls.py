"""The Python interface: the same numbers as the shell, from anywhere, with the host left as it was."""

import signal
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import hydra
import matplotlib as mpl
import numpy as np
import pandas as pd
import psutil
import pytest
from hydra.core.global_hydra import GlobalHydra
from omegaconf import OmegaConf

import runner
from runner.data import Frame
from runner.records.folder import Folder
from runner.schedules import Cyclical, Schedule
from tests.commands import numbers

QUICK = {"train": {"steps": 40}, "tracking": "none"}


def test_strings_keywords_and_objects_give_the_shells_numbers(project):
    project.quick("schedule=triangular2", "optimizer.momentum=0.5", "train.steps=40")
    want = numbers(Folder(project.latest))
    with project.entered():
        for result in (
            runner.train("schedule=triangular2", optimizer={"momentum": 0.5}, **QUICK),
            runner.train("optimizer.momentum=0.5", schedule=Cyclical(max_lr=0.05, mode="triangular2"), **QUICK),
        ):
            assert numbers(Folder(result.folder)) == want
    assert runner.results(result.folder).scores == result.scores == want[0].scores
    assert result.curves("lr")["value"].tolist() == result.schedule.values.tolist()
    assert list(result.figures) == ["curves"]
    assert "Completed 40 steps" in result._repr_html_()


@pytest.mark.slow
def test_a_sweep_of_a_local_class_from_a_thread_on_two_workers_leaves_the_host_alone(tmp_path):
    @dataclass(frozen=True, kw_only=True)
    class Halving(Schedule):
        def shape(self, t, length):
            return self.max_lr * 0.5 ** (2 * t // length)

    def state():
        handlers = [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)]
        children = {child.pid for child in psutil.Process().children()}
        return (
            repr(mpl.rcParams),
            handlers,
            GlobalHydra.instance().hydra,
            OmegaConf.has_resolver("model_default"),
            children,
        )

    settings = {"schedule": [Halving, "linear"], "seed": range(2), "executor": {"workers": 2}, "folder": tmp_path}
    with hydra.initialize_config_dir(str(tmp_path), version_base="1.3"), ThreadPoolExecutor(1) as thread:
        before = state()
        result = thread.submit(runner.sweep, **settings, **QUICK).result()
        assert state() == before
    assert sorted(result.table["schedule"]) == ["Halving", "linear"]
    assert result.trials["outcome"].tolist() == ["completed"] * 4
    assert result.table["val/loss"].is_monotonic_increasing
    assert result.scores["val/loss"] == result.table["val/loss"][0]


def test_a_frame_is_copied_into_the_study_and_the_same_call_answers_from_disk(tmp_path):
    table = pd.DataFrame({"x": np.linspace(0, 1, 200), "kind": ["a", "b"] * 100})
    table["y"] = 3 * table["x"] ** 2 + (table["kind"] == "a")
    first = runner.train(data=Frame(table, target="y"), tracking="none", folder=tmp_path)
    assert np.abs(first.model.predict(table) - table["y"]).mean() < 0.1
    stamp = (tmp_path / "result.json").stat().st_mtime_ns
    assert runner.train(data=Frame(table, target="y"), tracking="none", folder=tmp_path).scores == first.scores
    assert (tmp_path / "result.json").stat().st_mtime_ns == stamp
    with pytest.raises(runner.InputError, match="already holds a run"):
        runner.train(data=Frame(table[1:], target="y"), tracking="none", folder=tmp_path)
    assert len(list(tmp_path.glob("frame-*"))) == 1


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"schedule": "cosin"}, "Did you mean cosine"),
        ({"epochs": 3}, "task.epochs is not a setting"),
        ({"seed": [1, 2]}, "runner.sweep"),
        ({"optimizer": Cyclical(max_lr=1)}, "belongs in schedule"),
    ],
)
def test_bad_input_raises_and_leaves_nothing(tmp_path, settings, message):
    with pytest.raises(runner.InputError, match=message):
        runner.train(**settings, tracking="none", folder=tmp_path / "out")
    assert not list(tmp_path.iterdir())


def test_importing_is_light():
    code = "import sys, runner; sys.exit(len({'numpy', 'hydra', 'matplotlib', 'mlflow'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.slow
def test_a_script_with_no_guard_runs_once_and_never_loads_mlflow(tmp_path):
    script = """
        import sys, runner
        print("began")
        class Mine(runner.optimizers.SGD): pass
        result = runner.sweep(optimizer=Mine(lr=0.1), seed=[0, 1], executor={"workers": 2}, tracking="none")
        print(result.trials["outcome"].tolist(), "mlflow" in sys.modules)
    """
    (tmp_path / "script.py").write_text("import runner.optimizers" + textwrap.dedent(script))
    output = subprocess.check_output([sys.executable, "script.py"], cwd=tmp_path, text=True)
    assert output == "began\n['completed', 'completed'] False\n"


@pytest.mark.slow
def test_a_real_kernel_trains_a_table_shows_its_report_and_resumes_after_ctrl_c(project):
    manager, client = pytest.importorskip("jupyter_client.manager").start_new_kernel(cwd=str(project.path))
    shown = []

    def execute(code, interrupts=False):
        def note(message):
            shown.append(html := message["content"].get("data", {}).get("text/html", ""))
            if interrupts and "<progress" in html and message["msg_type"] == "display_data":
                manager.interrupt_kernel()

        return client.execute_interactive(textwrap.dedent(code), output_hook=note, timeout=120)["content"]

    cell = """
        import runner, time, os
        from runner.data import Frame
        from runner.optimizers import SGD
        from sklearn.datasets import load_wine

        class Slow(SGD):
            def update(self, p, step):
                time.sleep(0.01 * os.path.exists("hold"))
                super().update(p, step)

        wine = Frame(load_wine(as_frame=True).frame, target="target")
        runner.train(data=wine, optimizer=Slow(lr=0.05), tracking="none", folder=FOLDER)
    """
    try:
        assert execute(cell.replace("FOLDER", "'whole'"))["status"] == "ok"
        assert any("Completed 120 steps" in html and "data:image/png" in html for html in shown)
        project.write("hold", "")
        assert execute(cell.replace("FOLDER", "'cut'"), interrupts=True)["ename"] == "KeyboardInterrupt"
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)
    (project.path / "hold").unlink()
    assert not Folder(project.path / "cut").is_finished
    project.run("resume", "cut")
    assert numbers(Folder(project.path / "cut")) == numbers(Folder(project.path / "whole"))
    assert Folder(project.path / "cut").outcome().scores["test/accuracy"] > 0.9


def test_an_optimizer_class_that_names_no_rate_is_a_candidate(tmp_path):
    settings = {"train": {"steps": 20}, "rates": 3, "seeds": 2, "tracking": "none", "executor": {"workers": 1}}
    result = runner.compare(optimizers=["adamw", runner.optimizers.RMSprop], folder=tmp_path, **settings)
    assert set(result.table["candidate"]) == {"adamw", "RMSprop"}
