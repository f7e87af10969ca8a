"""A real MLflow server and a real PostgreSQL, both on loopback."""

from pathlib import Path

import pytest

from tests.cluster.checks import HELD, assert_reported, files_with, finish, hold, release, wait_for_held
from tests.commands import ENVIRONMENT, Project, trial_folders, wait_for
from tests.servers import INITDB, PASSWORD, Server, postgresql
from tests.tracking.others import assert_an_older_store_is_left_alone, assert_others_are_left_alone
from tests.tracking.test_store import assert_tables_equal_mlflows_own_calls

pytestmark = pytest.mark.cluster

SWEEP = ["-m", "seed=0,1", "train.steps=200"]


@pytest.fixture(scope="module")
def new_database():
    if INITDB is None:
        pytest.skip("needs PostgreSQL: apt-get install postgresql")
    with postgresql() as create:
        yield create


@pytest.fixture
def project(tmp_path_factory):
    return Project(tmp_path_factory.mktemp("project"))


def test_every_point_arrives_once_although_the_server_stops(project, new_database, tmp_path, monkeypatch):
    server = Server(tmp_path, new_database("outage"))
    project.uri = server.uri
    monkeypatch.setenv("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")
    hold(project)
    sweep = ["-m", "seed=range(4)", "train.steps=3000", HELD, "executor.workers=2", "tracking.wait_seconds=120"]
    with server:
        process = project.start(*sweep, f"tracking.uri={server.uri}")
        wait_for_held(project, 2)
        wait_for(lambda: project.client.get_experiment_by_name("runner"))
        wait_for(lambda: sum("lr" in run.data.metrics for run in project.runs()) == 4)
    release(project)
    wait_for(lambda: all(folder.is_finished for folder in trial_folders(project.latest)))
    with server:  # the second time it stops while it is taking the backlog
        wait_for(lambda: any("test/loss" in run.data.metrics for run in project.runs()))
        assert any(run.info.status == "RUNNING" for run in project.runs())
    with server:
        assert f"MLflow: {server.uri}/#/experiments/" in finish(process)
        for run in assert_reported(project, project.latest):
            assert run.info.status == "FINISHED"
            copy = project.client.download_artifacts(run.info.run_id, "weights.npz", str(tmp_path))
            assert Path(copy).read_bytes() == Path(run.data.tags["folder"], "weights.npz").read_bytes()
    assert len(list(tmp_path.glob("mlartifacts/**/artifacts/weights.npz"))) == 4


def test_a_server_that_wants_a_login(project, new_database, tmp_path):
    with Server(tmp_path, new_database("login"), "--app-name=basic-auth") as server:
        project.uri = server.uri.replace("//", f"//admin:{PASSWORD}@")
        output = project.shell(*SWEEP, "tracking.uri=" + server.uri.replace("//", "//admin:mistaken@"))
        assert "MLflow lacks some of this" in output
        assert "mistaken" not in output

        login = {"MLFLOW_TRACKING_USERNAME": "admin", "MLFLOW_TRACKING_PASSWORD": PASSWORD}
        project.environment = ENVIRONMENT | login
        output = project.shell("resume", project.latest)
        assert_reported(project, project.latest)

        project.environment = ENVIRONMENT
        output += project.shell(*SWEEP, f"tracking.uri={project.uri}", "hydra/launcher=basic", "hydra/sweeper=basic")
        assert PASSWORD not in output + str(assert_reported(project, project.latest))
    assert not files_with(PASSWORD, project.path) + files_with(PASSWORD, tmp_path / "mlartifacts")


@pytest.mark.parametrize("source", ["environment", "yaml"])
def test_postgresql_directly(project, new_database, source):
    project.uri = new_database(source)
    if source == "yaml":
        project.write("my/experiment/lab.yaml", f"# @package _global_\ntracking:\n  uri: {project.uri}\n")
        output = project.run("-cd", "my", *SWEEP, "experiment=lab")
    else:
        project.environment["MLFLOW_TRACKING_URI"] = project.uri
        output = project.run(*SWEEP)
    assert PASSWORD not in output + str(assert_reported(project, project.latest))
    assert not files_with(PASSWORD, project.path / "outputs")


def test_postgresqls_tables_hold_what_mlflows_own_calls_store(new_database, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert_tables_equal_mlflows_own_calls(new_database("tables"), tmp_path)


def test_an_older_postgresql_store_is_left_alone(project, new_database):
    assert_an_older_store_is_left_alone(project, new_database("older"))


@pytest.mark.parametrize("seed", [2, 3])
def test_no_sequence_of_commands_changes_what_others_made_in_postgresql(project, new_database, seed):
    project.uri = project.environment["MLFLOW_TRACKING_URI"] = new_database(f"shared{seed}")
    project.client.create_experiment("runner", (project.path / "artifacts").as_uri())
    assert_others_are_left_alone(project, seed)


def test_a_second_user_is_told_to_take_another_experiment(project, new_database, tmp_path, monkeypatch):
    from mlflow.server.auth.client import AuthServiceClient

    with Server(tmp_path, new_database("users"), "--app-name=basic-auth") as server:
        monkeypatch.setenv("MLFLOW_TRACKING_USERNAME", "admin")
        monkeypatch.setenv("MLFLOW_TRACKING_PASSWORD", PASSWORD)
        project.uri = server.uri
        project.client.create_experiment("runner")
        AuthServiceClient(server.uri).create_user("bob", PASSWORD)
        project.environment |= {"MLFLOW_TRACKING_USERNAME": "bob", "MLFLOW_TRACKING_PASSWORD": PASSWORD}

        output = project.run(*SWEEP, f"tracking.uri={server.uri}", "tracking.wait_seconds=600")
        assert "no permission to edit: name another with tracking.experiment" in output
        remedy = output.rpartition("python -m runner ")[2].replace("NAME", "bobs").split()
        project.run(*remedy)
        bobs = [project.client.get_experiment_by_name("bobs").experiment_id]
        assert [run.info.status for run in project.client.search_runs(bobs)] == ["FINISHED"] * 3
        assert "3 run(s) in MLflow" in project.run("rm", "--yes", project.latest)
        assert not project.client.search_runs(bobs) + project.runs()
