"""In a store, only what we made is written to or deleted, and what a person wrote stays."""

import json
import os
import shutil
from dataclasses import replace

import pytest

from runner.records.made import Made
from runner.records.summary import Summary
from runner.study.plan import Plan
from runner.tracking.labels import DESCRIPTION
from runner.tracking.purge import Removal
from runner.tracking.schema import expected
from runner.tracking.store import ExperimentClosed
from runner.tracking.views import VIEW_TAG
from tests.commands import Project, assert_mirrored
from tests.tracking.mirroring import KINDS, deliver, mirror_of, remove
from tests.tracking.others import (
    SWEEP,
    TINY,
    assert_an_older_store_is_left_alone,
    assert_others_are_left_alone,
    copy_run,
    dump,
    engine,
)

pytestmark = pytest.mark.slow

each_kind = pytest.mark.parametrize("kind", KINDS)


@pytest.fixture
def root(project, swept):
    return shutil.copytree(swept, project.path / "outputs" / "sweep")


def execute(project, statement):
    with engine(project.uri).begin() as connection:
        connection.exec_driver_sql(statement)


def change_result(root, **changes):
    replace(Summary.load(root), **changes).save(Made(root))


def forget_the_record(root):
    """As format 2 left a folder."""
    lines = [json.loads(line) for line in Made(root).path.read_text().splitlines() if line]
    kept = [line for line in lines if "runs" not in line] + [{"format": 2, "about": {"inferred": True}}]
    Made(root).path.write_text("".join(f"{json.dumps(line)}\n" for line in kept))


def test_the_expected_tables_are_those_without_which_mlflow_migrates(project):
    from mlflow.store.db.utils import Base

    project.client.search_registered_models()
    assert set(expected().tables) == set(Base.metadata.tables)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        ("DELETE FROM alembic_version", "half made"),
        ("UPDATE alembic_version SET version_num = 'new'", "newer MLflow"),
        ("DROP TABLE registered_model_aliases", "lacks MLflow's table registered_model_aliases"),
    ],
)
def test_another_schema_is_refused_before_training(project, damage, message):
    execute(project, damage)
    before = dump(project.uri)
    assert message in project.run(status=2)
    assert message in project.run("ui", status=2)
    assert not list(project.path.glob("outputs/*/*/plan.json"))
    assert dump(project.uri) == before


def test_an_older_store_is_left_alone(project):
    assert_an_older_store_is_left_alone(project, f"sqlite:///{project.path}/older.db")


def test_no_sequence_of_commands_changes_what_others_made(project):
    assert_others_are_left_alone(project, seed=int(os.environ.get("SEED", "0")))


@each_kind
def test_what_a_person_wrote_stays_and_the_rest_is_brought_up_to_date(project, root, kind):
    client, study = project.client, deliver(mirror_of(project, root, kind))
    experiment_id, run_id = study.store.experiment_id, study.study.run_id
    change_result(root, leader="second", description="Second.")
    deliver(mirror_of(project, root, kind))
    assert client.get_run(run_id).data.tags[DESCRIPTION].split("\n\n")[1] == "Second."  # below the links

    client.set_tag(run_id, DESCRIPTION, note := client.get_run(run_id).data.tags[DESCRIPTION] + " Ann agrees.")
    client.update_run(run_id, name="For the paper")
    client.delete_tag(run_id, "advice")
    tags = client.get_experiment(experiment_id).tags
    theirs = {key: tags[key].replace("e", "E", 1) for key in (DESCRIPTION, VIEW_TAG + run_id)}
    for key, text in theirs.items():
        client.set_experiment_tag(experiment_id, key, text)
    change_result(root, leader="third", description="Third.", compared={})
    deliver(mirror_of(project, root, kind))
    run = client.get_run(run_id)
    assert (run.data.tags[DESCRIPTION], run.info.run_name, run.data.tags["leader"]) == (note, "For the paper", "third")
    assert "advice" not in run.data.tags
    remove(project, root)
    assert theirs.items() <= client.get_experiment(experiment_id).tags.items()


@each_kind
def test_a_note_that_is_written_while_the_trials_train_stays(project, root, kind):
    study = mirror_of(project, root, kind)
    project.client.set_tag(study.study.run_id, DESCRIPTION, "Do not stop this.")
    assert project.client.get_run(deliver(study).study.run_id).data.tags[DESCRIPTION] == "Do not stop this."


def test_a_copy_of_our_run_is_not_ours(project, root):
    deliver(mirror_of(project, root))
    copies = {copy_run(project.client, run, "RUNNING") for run in project.runs()}
    deliver(mirror_of(project, root))
    assert remove(project, root) == Removal(deleted=9)
    assert {run.info.run_id: run.info.status for run in project.runs()} == dict.fromkeys(copies, "RUNNING")


def test_a_copy_stays_when_rm_is_repeated_after_it_has_deleted_the_originals(project, root):
    deliver(mirror_of(project, root))
    copies = {copy_run(project.client, run, "RUNNING") for run in project.runs()}
    assert remove(project, root) == Removal(deleted=9)
    project.run("rm", "--yes", root, "--tracking-uri", project.uri)
    assert {run.info.run_id for run in project.runs()} == copies


def test_runs_that_an_earlier_release_did_not_record_are_left_and_rm_says_so(project, root):
    deliver(mirror_of(project, root))
    forget_the_record(root)
    earlier = {run.info.run_id: run.to_dictionary() for run in project.runs()}
    deliver(mirror_of(project, root))
    assert len(project.runs()) == 18
    assert f"tags.sweep='{Plan.load(root).id}'" in project.run("rm", "--yes", root, "--tracking-uri", project.uri)
    assert {run.info.run_id: run.to_dictionary() for run in project.runs()} == earlier


def test_a_copy_leaves_the_originals_runs_and_a_moved_folder_takes_them(project, root, monkeypatch):
    original = deliver(mirror_of(project, root)).study.run_id
    description = project.client.get_run(original).data.tags[DESCRIPTION]
    copy = shutil.copytree(root, project.path / "copy")
    moved = root.rename(project.path / "hidden")
    change_result(copy, description="Another result.")
    assert deliver(mirror_of(project, copy)).study.run_id != original
    assert project.client.get_run(original).data.tags[DESCRIPTION] == description
    assert remove(project, copy) == Removal(deleted=1, elsewhere=9)

    with monkeypatch.context() as patch:  # a copy under the same path, on another machine
        patch.setattr("socket.gethostname", lambda: "another")
        assert remove(project, copy.rename(root)) == Removal(elsewhere=9)
    assert remove(project, moved) == Removal(deleted=9)
    assert not [path for path in project.path.glob("outputs/artifacts/**/*") if path.is_file()]
    assert not project.client.search_logged_models(["1"])
    assert dump(project.uri)["metrics"][1] == []


def test_rm_finds_its_runs_in_a_renamed_experiment_and_leaves_one_in_the_bin(project, root):
    experiment_id = deliver(mirror_of(project, root)).store.experiment_id
    project.client.delete_experiment(experiment_id)
    before = dump(project.uri)
    assert remove(project, root) == Removal()
    assert dump(project.uri) == before
    project.client.restore_experiment(experiment_id)
    project.client.rename_experiment(experiment_id, "ours")
    assert remove(project, root) == Removal(deleted=9)


@each_kind
def test_an_experiment_that_is_deleted_in_mid_run_gets_no_more_runs(project, root, kind):
    study = mirror_of(project, root, kind)
    project.client.delete_experiment(study.store.experiment_id)
    before = dump(project.uri)
    with pytest.raises(ExperimentClosed, match=r"is deleted.*tracking\.experiment"):
        deliver(study)
    assert dump(project.uri) == before


def test_another_experiment_takes_what_a_deleted_one_refused(project):
    project.client.delete_experiment("1")
    assert "--experiment" in project.run(*SWEEP)
    project.run("resume", root := project.latest, "--experiment", "mine")
    project.run("resume", root)
    mine = [project.client.get_experiment_by_name("mine").experiment_id]
    assert len(project.client.search_runs(mine)) == 3
    assert "3 run(s) in MLflow" in project.run("rm", "--yes", root)
    assert not project.client.search_runs(mine)


def test_rm_can_keep_the_runs(project):
    project.run(*TINY)
    before = dump(project.uri)
    project.run("rm", "--yes", "--keep-runs", root := project.latest)
    assert not root.exists()
    assert dump(project.uri) == before
    assert "weights.npz" in project.artifacts(project.runs()[0])


@pytest.mark.parametrize("carry", [shutil.move, shutil.copytree])
def test_rm_in_a_moved_or_copied_project_deletes_there_alone(tmp_path, empty_store, carry):
    (tmp_path / "old").mkdir()
    old = Project(tmp_path / "old", empty_store)
    old.run(*SWEEP, "hydra.sweep.dir=mine")
    old.client.log_text(theirs := copy_run(old.client, old.runs()[0]), "kept", "theirs.txt")
    before = old.client.get_run(theirs).to_dictionary()
    project = Project(carry(old.path, tmp_path / "new"))
    assert "3 run(s) in MLflow" in project.run("rm", "--yes", "mine")
    assert [run.to_dictionary() for run in project.runs()] == [before]
    assert [path.name for path in project.path.glob("outputs/artifacts/**/*.*")] == ["theirs.txt"]
    if carry is shutil.copytree:
        old.client.delete_run(theirs)
        assert all("config.yaml" in old.artifacts(run) for run in assert_mirrored(old, old.path / "mine"))
