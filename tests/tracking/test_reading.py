"""Reading an experiment that MLflow's own calls made."""

import shutil

import numpy as np
import pytest
from mlflow import MlflowClient
from mlflow.entities import Metric, Param

import runner
from runner.tracking import reading
from tests.servers import Server
from tests.tracking.others import engine, make_older_store


@pytest.fixture(scope="module")
def store(tmp_path_factory, empty_store):
    path = shutil.copy(empty_store, tmp_path_factory.mktemp("theirs") / "mlflow.db")
    client = MlflowClient(f"sqlite:///{path}")
    experiment = client.create_experiment("theirs", (path.parent / "artifacts").as_uri())

    def add(optimizer, seed, losses, status="FINISHED"):
        run_id = client.create_run(experiment).info.run_id
        metrics = [Metric("val_loss", loss, 0, step) for step, loss in enumerate(losses)] + [Metric("lr", 0, 0, 0)]
        params = {"optimizer": optimizer, "seed": seed, "lr": 0.1, "batch": 32 * (1 + seed // 2), "out": run_id}
        client.log_batch(run_id, metrics, [Param(key, str(value)) for key, value in params.items()])
        client.set_terminated(run_id, status)
        return run_id

    for seed in range(3):
        add("adam", seed, [9, 1 + seed / 4])
        add("sgd", seed, [9, 3 + seed / 2 if seed else np.inf])
    add("adam", 3, [9], "RUNNING")
    add("adam", 4, [9], "FAILED")
    add("parent", 0, [])
    client.delete_run(add("adam", 5, [9, 0]))
    return path


@pytest.mark.slow
def test_a_server_gives_what_its_database_holds(store, tmp_path, monkeypatch):
    def read(uri):
        runs = sorted(reading.read_runs(uri, "theirs"), key=lambda run: run.id)
        return runs, reading.read_curves(uri, "val_loss", [run.id for run in runs if not run.is_deleted])

    monkeypatch.setattr(reading, "PAGE", 3)
    runs, curves = read(uri := f"sqlite:///{shutil.copy(store, tmp_path)}")
    with Server(tmp_path, uri) as server:
        assert read(server.uri) == (runs, curves)
    assert len(runs) == 10


def test_a_store_of_a_far_older_mlflow_is_read_and_keeps_its_bytes(tmp_path):
    make_older_store(uri := f"sqlite:///{tmp_path}/old.db")
    with engine(uri).begin() as connection:
        execute = connection.exec_driver_sql
        execute("INSERT INTO experiments (experiment_id, name, lifecycle_stage) VALUES (7, 'old', 'active')")
        for run_id, (optimizer, loss) in enumerate([("adam", 1), ("adam", 2), ("sgd", 5), ("sgd", 7)]):
            columns = "run_uuid, status, lifecycle_stage, experiment_id"
            execute(f"INSERT INTO runs ({columns}) VALUES (?, 'FINISHED', 'active', 7)", (run_id,))
            execute("INSERT INTO params VALUES ('optimizer', ?, ?)", (optimizer, run_id))
            execute("INSERT INTO latest_metrics VALUES ('val_loss', ?, 0, 0, 0, ?)", (loss, run_id))
    before = (tmp_path / "old.db").read_bytes()
    judged = runner.judge(experiment="old", tracking_uri=uri, candidate="optimizer", score="val_loss")
    assert judged.table[["candidate", "score"]].to_numpy().tolist() == [["adam", 1.5], ["sgd", 6]]
    assert (tmp_path / "old.db").read_bytes() == before


def test_an_experiment_is_judged_and_left_as_it_was(store, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    before = store.read_bytes()
    with pytest.warns(UserWarning, match="left out"):
        judged = runner.judge(
            experiment="theirs", tracking_uri=str(store), candidate="optimizer", score="val_loss", ignore="batch"
        )
    assert judged.table[["candidate", "score", "diverged"]].to_numpy().tolist() == [["adam", 1.25, 0], ["sgd", 3.75, 1]]
    for words in ("2 runs that did not finish", "1 run that had been deleted", "1 run without any"):
        assert words in repr(judged)
    assert judged.figures["curves"].axes[0].lines[0].get_ydata().tolist() == [9, 1.25]
    assert (store.read_bytes() == before, list(tmp_path.iterdir()), list(store.parent.iterdir())) == (True, [], [store])


def test_what_is_not_there_is_named_and_not_made(store, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for uri, message in {
        f"sqlite:///{store}": "Did you mean theirs",
        "sqlite:///absent.db": "there is no MLflow store",
    }.items():
        with pytest.raises(runner.InputError, match=message):
            runner.read_runs(experiment="their", tracking_uri=uri)
    assert not list(tmp_path.iterdir())
