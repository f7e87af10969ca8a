"""Folders that earlier releases stored still open, whole. Never regenerate them: add a folder for each new format."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from sklearn.datasets import load_digits

import runner
from runner.data import Digits
from tests.commands import assert_mirrored, trial_folders

STORED = Path(__file__).parent / "format_1"


def test_stored_weights_predict_and_sample_as_they_did():
    x, y = load_digits(return_X_y=True)
    mlp, rbm = trial_folders(STORED / "finished")
    _, _, test = Digits().split(len(x), 0)
    assert (runner.load(mlp.path).predict(x[test]) == y[test]).mean() == mlp.outcome().scores["test/accuracy"]
    assert runner.load(rbm.weights_path).sample(3, gibbs_steps=2).shape == (3, 64)


def test_a_stored_sweep_resumes_to_the_stored_result(project):
    root = shutil.copytree(STORED / "interrupted", project.path / "old")
    project.run("resume", root)
    assert_mirrored(project, root)
    for resumed, finished in zip(trial_folders(root), trial_folders(STORED / "finished"), strict=True):
        assert resumed.outcome().scores == pytest.approx(finished.outcome().scores, rel=1e-3)  # this CPU may be another
        np.testing.assert_allclose(resumed.points.curve("train/loss"), finished.points.curve("train/loss"), rtol=1e-3)
