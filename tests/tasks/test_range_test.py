import json
import shlex

import pytest

from runner.records.folder import Folder
from tests.commands import assert_mirrored


@pytest.mark.slow
def test_the_suggested_command_trains_well_though_the_given_rate_would_not(project):
    project.run("task=range_test", "model=rbm", "optimizer=adamw", "optimizer.lr=2", "task.min_lr=1e-5")
    found = json.loads((project.latest / "range_test.json").read_text())
    runs = assert_mirrored(project, project.latest)
    assert len(runs) == 5
    assert any("range_test.png" in project.artifacts(run) for run in runs)
    assert found["low"] < found["suggested"] < found["high"] < 0.5
    project.quick(*shlex.split(found["command"])[3:])
    assert Folder(project.latest).outcome().scores["test/log_likelihood"] > -19
