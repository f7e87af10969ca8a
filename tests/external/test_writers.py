"""`judge` on what the real tools leave."""

import importlib.util
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

NAMES = r"--pattern '(?P<optimizer>\w+)_(?P<seed>\d)'"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("tool", "package", "lines"),
    [
        ("lightning", "lightning", ["runs/tensorboard", "runs/csv", "runs"]),
        ("transformers", "transformers", [f"runs {NAMES} --score {name}" for name in ("eval_loss", "eval/loss")]),
        ("summary_writer", "torch", ["runs", "runs --score hparam/loss", "runs --score both_val/both --minimize"]),
        ("hydra", "hydra", ["runs"]),
        ("optuna", "optuna", ["trials.csv --score value --minimize"]),
        ("mlflow", "mlflow", ["runs", "search.csv"]),
    ],
)
def test_each_tools_own_scores_are_judged_without_a_question(shell, tool, package, lines):
    if importlib.util.find_spec(package) is None:
        pytest.skip(f"needs {package}")
    quiet = {"MLFLOW_ALLOW_FILE_STORE": "true", "MLFLOW_DISABLE_TELEMETRY": "true", "HF_HUB_OFFLINE": "1"}
    command = [sys.executable, Path(__file__).with_name("writers.py"), tool]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | quiet)
    assert done.returncode == 0, done.stderr
    adam, sgd = np.reshape(json.loads(done.stdout.splitlines()[-1]), (2, 3)).mean(axis=1)
    for line in lines:
        scores = shell.scores(f"--candidate optimizer --score val_loss --paired {line}")
        assert scores == {"Adam": (adam, 3), "SGD": (sgd, 3)}, line
