"""Stores and servers of other releases of MLflow, which `make test-slow` installs beside the newest."""

import re
import shutil
import sys
import tomllib
from importlib import metadata
from pathlib import Path

import pytest

from runner.tracking.schema import expected
from tests.commands import Project, assert_mirrored
from tests.servers import Server, free_port
from tests.tracking.others import SWEEP, TINY, dump, engine

pytestmark = pytest.mark.slow


def release(name):
    if not (folder := Path(sys.prefix, f"mlflow-{name}")).is_dir():
        pytest.skip(f"needs another release of MLflow: make .venv/mlflow-{name}")
    return str(folder)


@pytest.fixture(scope="module")
def made_under_the_oldest(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("oldest"))
    project.environment["PYTHONPATH"] = release("oldest")
    assert "lacks" not in project.shell("-m", "schedule=linear,constant", "seed=0,1", *TINY, "hydra.sweep.dir=first")
    assert expected().revisions[0] not in str(dump(project.uri)["alembic_version"])
    return project.path


@pytest.fixture
def project(made_under_the_oldest, tmp_path):
    return Project(shutil.copytree(made_under_the_oldest, tmp_path / "project"))


def test_the_oldest_is_the_one_that_we_accept():
    (installed,) = metadata.distributions(name="mlflow-skinny", path=[release("oldest")])
    wanted = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]["dependencies"]
    assert any(re.match(rf"mlflow>={installed.version.removesuffix('.0')},", each) for each in wanted)


def test_the_default_store_is_judged_as_it_is_and_then_backed_up_upgraded_and_used(project):
    store, before = project.path / "outputs" / "mlflow.db", dump(project.uri)
    content = store.read_bytes()
    judge = ["judge", "--experiment", "runner", "--candidate", "schedule", "--score", "val/loss", "--seed", "seed"]
    assert "constant" in project.run(*judge)
    assert store.read_bytes() == content

    output = project.run(*TINY)
    (backup,) = store.parent.glob("*backup*")
    assert str(backup) in output
    assert dump(f"sqlite:///{backup}") == before
    assert_mirrored(project, project.latest)
    assert len(assert_mirrored(project, project.path / "first")) == 4
    with project.start("ui", "--port", free_port()) as process:
        try:
            assert any(line.startswith("http") for line in process.stdout)
        finally:
            process.terminate()
    assert list(store.parent.glob("*backup*")) == [backup]


@pytest.mark.parametrize(("command", "runs"), [(["resume"], 5), (["rm", "--yes"], 0)])
def test_a_command_that_is_given_elsewhere_upgrades_the_store_of_its_folder(project, tmp_path, command, runs):
    Project(tmp_path).run(*command, project.path / "first")
    assert len(project.runs()) == runs


def test_no_other_store_is_changed(project, tmp_path):
    content = (store := project.path / "outputs" / "mlflow.db").read_bytes()
    assert "older schema" in Project(tmp_path).run(*TINY, f"tracking.uri={project.uri}", status=2)
    assert store.read_bytes() == content
    with engine(project.uri).begin() as connection:  # as if a server of the user's had made it there
        connection.exec_driver_sql("UPDATE experiments SET artifact_location = 'mlflow-artifacts:/1'")
    content = store.read_bytes()
    assert "older schema" in project.run(*TINY, status=2)
    assert store.read_bytes() == content


def test_an_upgrade_that_fails_leaves_the_store_as_it_was(project, monkeypatch):
    def fail(config, revision):
        config.attributes["connection"].exec_driver_sql("DROP TABLE metrics")
        raise OSError("No space left on device")

    monkeypatch.setattr("alembic.command.upgrade", fail)
    content = (store := project.path / "outputs" / "mlflow.db").read_bytes()
    assert "No space left" in project.run(*TINY, status=2)
    assert store.read_bytes() == content


def test_a_server_of_mlflow_2_takes_a_sweep_and_rm_deletes_it(tmp_path):
    project = Project(tmp_path)
    with Server(tmp_path, f"sqlite:///{tmp_path}/served.db", PYTHONPATH=release("2")) as server:
        project.uri = project.environment["MLFLOW_TRACKING_URI"] = server.uri
        assert "lacks" not in project.run(*SWEEP)
        assert len(project.runs()) == 3
        project.run("rm", "--yes", project.latest)
        assert not project.runs()
