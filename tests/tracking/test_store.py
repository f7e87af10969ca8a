"""The tables are written as MLflow's own calls write them, and the mirror copes with what befalls a store."""

import contextlib
import shutil
import signal
import sqlite3
from pathlib import Path

import numpy as np
import pytest

from runner.records.folder import Folder
from runner.records.points import POINT
from runner.settings import InputError
from runner.study.plan import Plan
from runner.tracking import labels
from runner.tracking.client import Client
from runner.tracking.store import Update
from runner.tracking.study_mirror import StudyMirror
from runner.tracking.tables import Tables
from runner.tracking.writer import Writer
from tests.commands import Project, assert_mirrored
from tests.tracking.mirroring import KINDS, both, deliver, mirror_of


def assert_tables_equal_mlflows_own_calls(uri, folder):
    import sqlalchemy

    points = np.zeros(1200, POINT)
    points["step"], points["metric"], points["time"] = np.arange(1200) // 2, np.arange(1200) % 2, 1700000000000
    points["value"] = np.random.default_rng(0).standard_normal(1200).astype(np.float32)
    points["value"][[3, 10, 11, 500, 599, 1199]] = np.nan, np.inf, -np.inf, 5e-324, np.inf, np.nan
    (artifact := folder / "notes é.txt").write_text("kept")
    stored, text = [], "x'); DROP TABLE runs; -- %s ? é"
    for store in (stores := both(uri)):
        run_id, recorded = "", []
        for number, part in enumerate([points[:600], points[:0], points[400:], points[:100][::-1]]):  # with replays
            update = Update(run_id=run_id, name="a name", began=1234, points=part, names=["lr", "a/b"])
            update.first_tags, update.params = {"text": text}, {"p": text}
            update.tags = {"part": str(number), labels.NAME: f"name {number}" if number else update.name}
            if number == 3:
                update.status, update.ended, update.artifacts = "FAILED", 5678, {f"inner/{artifact.name}": artifact}
            store.write([update], record=recorded.append)
            run_id = update.run_id
        assert recorded == [run_id]
        with sqlalchemy.create_engine(uri, poolclass=sqlalchemy.NullPool).connect() as connection:
            tables = [
                t for t in sqlalchemy.inspect(connection).get_table_names() if "run_uuid" in _columns(connection, t)
            ]
            rows = {t: connection.exec_driver_sql(f"SELECT * FROM {t} WHERE run_uuid = '{run_id}'") for t in tables}
            stored.append({table: sorted(repr(row).replace(run_id, "") for row in own) for table, own in rows.items()})
        assert Path(stores[1].client.download_artifacts(run_id, f"inner/{artifact.name}")).read_text() == "kept"
    assert stored[0] == stored[1]
    assert len(stored[0]["metrics"]) == 1200
    assert stores[0].get([run_id, "0" * 32]) == stores[1].get([run_id, "0" * 32]) != []


def _columns(connection, table):
    return connection.exec_driver_sql(f"SELECT * FROM {table} LIMIT 0").keys()


def test_the_tables_hold_what_mlflows_own_calls_store(project):
    assert_tables_equal_mlflows_own_calls(project.uri, project.path)


@pytest.mark.parametrize(
    "change", ["ALTER TABLE tags ADD COLUMN unit TEXT", "UPDATE alembic_version SET version_num = 1"]
)
def test_the_tables_step_aside_for_another_schema(project, change):
    both(project.uri)
    with contextlib.closing(sqlite3.connect(project.path / "outputs" / "mlflow.db")) as connection, connection:
        connection.execute(change)
    assert Tables.open(project.uri, "runner") is None


def test_a_deleted_experiment_is_refused(project):
    project.client.delete_experiment(Client(project.uri, "runner").experiment_id)
    assert Tables.open(project.uri, "runner") is None
    with pytest.raises(InputError, match="is deleted"):
        Client(project.uri, "runner")


@pytest.fixture(params=KINDS)
def mirror(request, project, swept):
    root = shutil.copytree(swept, project.path / "outputs" / "sweep")
    return lambda: mirror_of(project, root, request.param)


def test_runs_have_short_names_say_how_they_ended_and_link_to_the_study(project, mirror):
    study = deliver(mirror())
    deliver(mirror())  # a second writer adds nothing
    runs = {run.info.run_name: run for run in assert_mirrored(project, study.root)}
    good, wild = runs["triangular2 lr=0.1 s0"], runs["linear lr=100000.0 s1"]
    assert (good.info.status, wild.info.status) == ("FINISHED", "FAILED")
    assert "Diverged" in wild.data.tags[labels.DESCRIPTION]
    assert f"runs/{study.study.run_id}?" in good.data.tags[labels.DESCRIPTION]
    (result,) = project.runs(f"tags.study = '{study.outline.sweep}'")
    assert "\n       1  linear " in result.data.tags[labels.DESCRIPTION]
    assert {"report.html", "results.csv"} <= project.artifacts(result)


def test_a_run_that_the_user_deletes_stops_no_other(project, mirror):
    study = mirror()
    result = (first := Folder(study.root / "0")).result_path.rename(study.root / "aside")
    study.advance(closing=False)
    study.mirrors["0"].due = 0
    study.advance(closing=False)
    project.client.delete_run(study.mirrors["0"].run_id)
    result.rename(first.result_path)
    assert deliver(study).refusals == []
    assert [run.info.status != "RUNNING" for run in project.runs(f"tags.sweep = '{study.outline.sweep}'")] == [True] * 7


def test_a_run_that_is_refused_stops_no_other(project, swept):
    study = StudyMirror(
        Client(project.uri, "runner"), root := shutil.copytree(swept, project.path / "copy"), Plan.load(root).outline
    )
    (root / "0" / "metrics.json").write_text((root / "0" / "metrics.json").read_text().replace("lr", "l@r"))
    assert "l@r" in deliver(study).refusals[0]
    assert sorted(run.info.status for run in project.runs()).count("FINISHED") == 4


def test_the_runs_of_a_deleted_folder_are_closed(project, mirror):
    study = mirror()
    (study.root / "0" / "result.json").unlink()
    study.advance(closing=False)
    study.mirrors["0"].due = 0
    study.advance(closing=False)
    shutil.rmtree(study.root)
    study.abandon()
    assert sorted(run.info.status for run in project.runs()).count("KILLED") == 2


def test_keys_and_values_are_fitted_to_mlflows_limits():
    long = [[[step, 1] for step in range(2000)] + [[2000, last]] for last in (0, 1)]
    trials = [
        {"config": {"points": x}, "choices": {"size@model": "small"}, "settings": {"a.points": str(x)}} for x in long
    ]
    params, names = ([fit(trial) for trial in trials] for fit in (labels.params_of, labels.name_of))
    assert params[0]["size_model"] == "small"
    assert params[0]["points"] != params[1]["points"]
    assert len(params[0]["points"]) == 6000
    assert names[0] != names[1]
    assert len(names[0]) < 100


@pytest.mark.slow
def test_everything_follows_a_move_of_a_project_with_an_awkward_name(tmp_path, empty_store):
    (old := tmp_path / "why? 100%20").mkdir()
    Project(old, empty_store).run("train.steps=5")
    project = Project(old.rename(tmp_path / "new"))
    project.run("resume", first := project.latest)
    project.run("train.steps=5")
    assert not old.exists()
    for root in (first, project.latest):
        (run,) = assert_mirrored(project, root)
        assert "weights.npz" in project.artifacts(run)
        assert project.client.list_logged_model_artifacts(run.outputs.model_outputs[0].model_id)


def test_a_store_of_plain_files_is_refused(project):
    assert "no longer keeps runs in plain files" in project.run(f"tracking.uri={project.path.as_uri()}", status=2)


@pytest.mark.slow
def test_a_short_wait_does_not_cut_off_the_making_of_a_store(tmp_path):
    project = Project(tmp_path)
    project.run("tracking.wait_seconds=2", "train.steps=5")
    assert_mirrored(project, project.latest)


def test_a_writer_that_cannot_import_mlflow_gives_its_error(tmp_path):
    project = Project(tmp_path)
    project.write("broken/mlflow/__init__.py", "raise ImportError('protobuf is too new')")
    project.environment["PYTHONPATH"] = str(tmp_path / "broken")
    assert "ImportError: protobuf is too new" in project.run("train.steps=5")


def test_ctrl_c_while_a_dead_writers_last_words_are_read_still_ends_with_a_reason(tmp_path, monkeypatch):
    (writer := Writer()).start(f"sqlite:///{tmp_path}/mlflow.db").kill()
    monkeypatch.setattr("runner.masking.mask", lambda text: signal.default_int_handler(signal.SIGINT, None))
    with pytest.raises(KeyboardInterrupt):
        writer.finish()
    monkeypatch.undo()
    assert "-9" in writer.finish(KeyboardInterrupt()).error
