"""A real MLflow server and a real PostgreSQL, both on loopback, and the speed of each kind of store."""

import os
import shutil
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import pytest

from runner.records.points import POINT
from runner.tracking.client import Client
from runner.tracking.store import Update
from runner.tracking.tables import Tables
from tests.cluster.checks import HELD, assert_reported, files_with, finish, hold, release, wait_for_held
from tests.commands import ENVIRONMENT, Project, trial_folders, wait_for
from tests.servers import HOST, PASSWORD, Server, free_port
from tests.tracking.test_store import assert_tables_equal_mlflows_own_calls

pytestmark = pytest.mark.cluster

SWEEP = ["-m", "seed=0,1", "train.steps=200"]


@pytest.fixture(scope="module")
def new_database():
    """Starts PostgreSQL, and gives a function that makes a database and returns its URI, with the password."""
    initdb = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    if initdb is None:
        pytest.skip("needs PostgreSQL: apt-get install postgresql")
    user, port = "postgres" if os.geteuid() == 0 else None, free_port()  # it refuses to run as root
    with tempfile.TemporaryDirectory() as folder:

        def run(program, *arguments):
            command = [Path(initdb).resolve().with_name(program), *arguments]
            environment = os.environ | {"PGDATA": f"{folder}/data", "PGPASSWORD": PASSWORD}
            subprocess.run(command, cwd=folder, env=environment, user=user, check=True, stdout=subprocess.DEVNULL)

        def create(name):
            run("createdb", f"--host={HOST}", f"--port={port}", "--username=ann", name)
            return f"postgresql+psycopg://ann:{PASSWORD}@{HOST}:{port}/{name}"

        shutil.chown(folder, user or os.geteuid())
        Path(folder, "password").write_text(PASSWORD)
        run("initdb", "--username=ann", "--pwfile=password", "--auth=scram-sha-256", "--encoding=UTF8", "--no-sync")
        run("pg_ctl", "start", "--log=log", f"--options=-h {HOST} -p {port} -k {folder}")
        try:
            yield create
        finally:
            run("pg_ctl", "stop", "--mode=immediate")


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
    assert len(list(tmp_path.glob("mlartifacts/**/weights.npz"))) == 4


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


def points_a_second(store, count):
    """The median of three runs of two metrics, sent in the writer's own batches."""
    points, rates = np.zeros(count, POINT), []
    points["step"], points["metric"] = np.divmod(np.arange(count), 2)
    points["value"], points["time"] = np.random.default_rng(0).random(count), time.time_ns() // 10**6
    for _ in range(3):
        update, began = Update("", "speed", 0, {}, names=["lr", "train/loss"]), time.perf_counter()
        for first in range(0, count, store.batch_points):
            update.points = points[first : first + store.batch_points]
            store.write([update])
        rates.append(count / (time.perf_counter() - began))
    assert update.refusal is None
    return statistics.median(rates)


def test_points_a_second(new_database, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rates = {}
    for name, uri in ("SQLite", f"sqlite:///{tmp_path}/speed.db"), ("PostgreSQL", new_database("direct")):
        rates[f"{name}, by MLflow's calls"] = points_a_second(Client(uri, "speed"), 20_000)
        rates[f"{name}, into its tables"] = points_a_second(Tables.open(uri, "speed"), 300_000)
    with Server(tmp_path, new_database("served")) as server:
        rates["MLflow server on PostgreSQL"] = points_a_second(Client(server.uri, "speed"), 20_000)
    print(f"\nPoints a second, at a load average of {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores")
    print(*(f"  {name:<32}{rate:>10,.0f}" for name, rate in rates.items()), sep="\n")
