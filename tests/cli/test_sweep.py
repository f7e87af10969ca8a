"""Sweeps, through the real command and a real MLflow store."""

import re

import numpy as np
import pytest
from scipy import stats

from runner.records.folder import Folder
from tests.commands import assert_mirrored, numbers, read_csv, trial_folders

USER_CODE = """
from dataclasses import dataclass
from runner.optimizers import SGD

def fine(rate, epoch):
    return rate

def broken(rate, epoch):
    raise RuntimeError("<b>no rate today</b>")

@dataclass(frozen=True, kw_only=True)
class Touchy(SGD):
    def update(self, p, step):
        if step.number == 50 and (self.dampening > 0).any():
            raise ArithmeticError("too damp")
        super().update(p, step)
"""


def test_a_sweep_ranks_its_configs_and_each_trial_equals_its_lone_run(project):
    grid = "schedule=triangular,cycle", "optimizer.lr=0.003,0.05,1e5", "seed=range(3)"
    output = project.run("-m", *grid, "train.steps=150", "model.dropout=0.1")
    root, folders = project.latest, trial_folders(project.latest)
    runs = assert_mirrored(project, root)
    assert len(runs) == 18
    assert "cycle lr=0.05 s1" in {run.info.run_name for run in runs}

    rows = read_csv(root / "results.csv")
    assert [row["optimizer.lr"] for row in rows] == ["0.05"] * 2 + ["0.003"] * 2 + ["100000.0"] * 2
    assert [row["diverged"] for row in rows] == ["0"] * 4 + ["3"] * 2
    losses = [folders[int(number)].outcome().scores["val/loss"] for number in rows[0]["folders"].split()]
    interval = stats.ttest_1samp(losses, 0).confidence_interval()
    assert [float(rows[0][key]) for key in ("mean", "low", "high")] == pytest.approx([np.mean(losses), *interval])
    assert output.count("diverged at step") == 6
    assert "compareRunsMode=CHART" in output.splitlines()[-1]

    page = (root / "report.html").read_text()
    assert page.count("data:image/png") == 3
    assert not re.search(r"""(src|href)=["'](?!data:)""", page)
    (winner,) = [run for run in runs if "report.html" in project.artifacts(run)]
    assert winner.data.params["optimizer.lr"] == "0.05"

    project.quick("schedule=cycle", "optimizer.lr=0.05", "seed=1", "train.steps=150", "model.dropout=0.1")
    assert numbers(Folder(project.latest)) == numbers(folders[13])


@pytest.mark.slow
def test_a_trial_that_raises_fails_alone(project):
    project.write("mine.py", USER_CODE)
    common = "schedule=lambda", "optimizer._target_=mine.Touchy", "train.steps=100", "executor.workers=1"
    output = project.run(
        "-m", *common, "schedule.fn=mine.fine,mine.broken", "optimizer.dampening=0,0.5", "seed=0,1", status=1
    )
    root, folders = project.latest, trial_folders(project.latest)
    assert [folder.outcome().state for folder in folders] == ["completed"] * 2 + ["failed"] * 6
    assert "too damp" in output
    assert "&lt;b&gt;no rate today" in (root / "report.html").read_text()
    assert sorted(run.info.status for run in assert_mirrored(project, root)) == ["FAILED"] * 6 + ["FINISHED"] * 2
    project.quick("schedule=constant", "train.steps=100", "seed=1")
    assert numbers(Folder(project.latest)) == numbers(folders[1])


@pytest.mark.slow
def test_different_shapes_form_other_cohorts_and_other_models_other_rankings(project):
    adams = "optimizer=adam,adamw", "optimizer.beta2=0.99"  # a key that the default optimizer lacks
    output = project.quick("-m", "model=mlp,rbm", *adams, "train.batch_size=16,50", "train.epochs=1")
    assert re.search("(?s)mlp on digits.*validation loss.*rbm on digits.*validation log likelihood", output)
    assert [folder.outcome().step + 1 for folder in trial_folders(project.latest)] == [73, 24] * 4
    means = [float(row["mean"]) for row in read_csv(project.latest / "results.csv")]
    assert means == sorted(means[:4]) + sorted(means[4:], reverse=True)
