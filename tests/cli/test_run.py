"""Single runs, through the real command and a real MLflow store."""

import json
import socket
import subprocess
import urllib.request

import numpy as np
import psutil
import pytest
import yaml
from sklearn.datasets import load_digits

import runner
from runner.records.folder import Folder
from tests.commands import Project, assert_mirrored, read_csv


def test_a_run_stores_every_step_its_config_and_a_model_that_loads(tmp_path):
    project = Project(tmp_path)
    git = ["git", "-C", tmp_path, "-c", "user.name=test", "-c", "user.email=test@example.com"]
    subprocess.run([*git, "init", "-q"], check=True)
    subprocess.run([*git, "commit", "-q", "--allow-empty", "-m", "start"], check=True)
    output = project.shell("schedule=triangular2", "optimizer.momentum=0.9", "schedule.max_lr=0.04")
    (run,) = assert_mirrored(project, project.latest)

    assert run.data.metrics["test/accuracy"] >= 0.95
    assert [step for step, _ in project.history(run, "train/loss")] == list(range(30 * 37))
    rates = dict(project.history(run, "lr"))
    assert [rates[step] for step in (0, 138, 276, 414)] == pytest.approx([0.004, 0.04, 0.004, 0.022])
    assert [step for step, _ in project.history(run, "val/loss")] == list(range(36, 30 * 37, 37))
    assert "momentum" not in run.data.metrics

    wanted = {"schedule": "triangular2", "optimizer.lr": "0.04", "seed": "0", "model.hidden": "[64]"}
    assert run.data.params.items() >= wanted.items()
    assert run.info.run_name == "triangular2 momentum=0.9 max_lr=0.04"
    assert run.data.tags["git_commit"] == subprocess.check_output([*git, "rev-parse", "HEAD"], text=True).strip()
    assert run.data.tags["version.numpy"] == np.__version__
    assert len(run.data.tags["data_fingerprint"]) == 64
    reports = {"report.html", "curves.png", "schedule.csv"}
    assert project.artifacts(run) == {"config.yaml", "run.json", "weights.npz", "model", *reports}
    assert yaml.safe_load((project.latest / "config.yaml").read_text())["schedule"]["max_lr"] == 0.04

    x, y = load_digits(return_X_y=True)
    assert (runner.load(project.latest).predict(x) == y).mean() > 0.97
    assert "python -m runner ui" in output
    assert "%|" not in output, "no progress bar in a pipe"
    assert {path.name for path in tmp_path.iterdir()} == {".git", "outputs"}


def test_an_rbm_learns_and_shows_its_filters_and_samples(project):
    output = project.run("model=rbm", "momentum=ramp", "train.log_grad_norm=true")
    (run,) = assert_mirrored(project, project.latest)
    x = load_digits().data > 8
    chance = x.mean(axis=0).clip(1e-3, 1 - 1e-3)
    independent_pixels = (x * np.log(chance) + ~x * np.log1p(-chance)).sum(axis=1).mean()
    assert run.data.metrics["test/log_likelihood"] > independent_pixels + 4
    assert "(exact)" in output
    assert {"momentum", "train/grad_norm", "val/pseudo_likelihood", "val/log_likelihood"} <= run.data.metrics.keys()
    assert {"filters.png", "samples.png"} <= project.artifacts(run)
    samples = runner.load(project.latest).sample(200, gibbs_steps=200)
    assert np.corrcoef(samples.mean(axis=0), chance)[0, 1] > 0.9


def test_a_poor_estimate_is_called_an_estimate_and_distrusted(project):
    output = project.quick("experiment=rbm_cd", "model.hidden=64", "model.ais_temperatures=1", "optimizer.lr=1")
    assert "(estimated)" in output
    assert "cannot be trusted" in output
    assert "test/log_likelihood" not in Folder(project.latest).outcome().scores


def test_divergence_is_a_result_with_its_step(project):
    output = project.run("optimizer.lr=1e6")
    (run,) = assert_mirrored(project, project.latest)
    last_step, last_loss = project.history(run, "train/loss")[-1]
    assert f"Diverged at step {last_step}" in output
    assert last_step < 5
    assert not last_loss < 1000
    assert run.data.tags["outcome"] == "diverged"


def test_preview_writes_exact_rates_and_touches_no_store(tmp_path):
    project = Project(tmp_path)
    output = project.run("task=preview", "schedule=triangular", "schedule.step_size_up=60", "train.steps=100")
    rows = read_csv(project.latest / "schedule.csv")
    assert list(rows[0]) == ["step", "epoch", "lr"]
    assert (len(rows), rows[37]["epoch"]) == (100, "1")
    assert float(rows[7]["lr"]) == pytest.approx(0.005 + 0.045 * 7 / 60, rel=1e-15)
    assert (project.latest / "schedule.png").read_bytes().startswith(b"\x89PNG")
    assert "will not finish" in output
    assert not list(tmp_path.rglob("*.db"))


def test_help_lists_the_choices(tmp_path):
    output = Project(tmp_path).shell("--help")
    assert all(word in output for word in ("triangular2", "schedule_free_adamw", "fashion_mlp", "range_test", "resume"))
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_the_ui_serves_the_store_on_loopback_and_leaves_nothing_behind(project):
    experiment = project.client.create_experiment("newest")
    with socket.socket() as spare:
        spare.bind(("127.0.0.1", 0))
        port = spare.getsockname()[1]
    with project.start("ui", "--port", port) as process:
        try:
            link = next(line for line in process.stdout if line.startswith("http"))
            children = psutil.Process(process.pid).children(recursive=True)
            listening = {c.laddr.ip for child in children for c in child.net_connections() if c.status == "LISTEN"}
            url = f"http://127.0.0.1:{port}/api/2.0/mlflow/experiments/get?experiment_id={experiment}"
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as response:
                assert json.load(response)["experiment"]["name"] == "newest"
        finally:
            process.terminate()
    assert link.startswith(f"http://127.0.0.1:{port}/#/experiments/{experiment}/runs")
    assert listening == {"127.0.0.1"}
    assert all(child.status() == psutil.STATUS_ZOMBIE for child in psutil.wait_procs(children, timeout=30)[1])
