"""What someone finds in MLflow: a study, its links, and its leader's model."""

import json
import re
import shutil
import socket
from urllib.parse import parse_qs

import numpy as np
import pandas as pd
import pytest

import runner
from runner.data import Frame
from runner.study.plan import Plan
from runner.tracking import directions
from runner.tracking.labels import DESCRIPTION, PARENT
from runner.tracking.purge import purge
from runner.tracking.views import STUDIES, VIEW_TAG
from runner.tracking.writer import Delivery, Removal
from tests.tracking.mirroring import deliver, mirror_of
from tests.tracking.others import COMPARISON, TINY


def links_in(markdown):
    return dict(re.findall(r"\[([^]]+)\]\((\S+?)\)", markdown))


def runs_behind(project, link):
    query = {key: value for key, (value,) in parse_qs(link.partition("?")[2]).items()}
    if key := query.get("viewStateShareKey"):
        query = json.loads(project.client.get_experiment_by_name("runner").tags[VIEW_TAG + key])
    return project.runs(query["searchFilter"])


@pytest.fixture
def mlflow(project):
    import mlflow

    mlflow.set_tracking_uri(project.uri)
    yield mlflow
    mlflow.set_tracking_uri(None)


def test_a_sweep_is_named_by_what_it_varies_and_links_to_its_parts(project, swept):
    root = shutil.copytree(swept, project.path / "sweep")
    study = project.client.get_run(deliver(mirror_of(project, root)).main_run)
    assert study.info.run_name == "triangular2 vs linear, lr: a sweep on digits"
    assert study.data.metrics == pytest.approx(runner.results(root).scores)
    assert (study.data.params["train.steps"], study.data.params["data"]) == ("20", "digits")
    assert not study.data.params.keys() & {"optimizer.lr", "schedule", "schedule.max_lr", "seed"}
    assert [run.data.tags.get(PARENT) for run in project.runs()].count(study.info.run_id) == 8

    links = links_in(study.data.tags[DESCRIPTION])
    assert f"{study.info.run_id}/artifacts/report.html" in links["The report"]
    assert [run.info.status for run in runs_behind(project, links["What diverged (4)"])] == ["FAILED"] * 4
    curves = sorted(run.info.run_name for run in runs_behind(project, links["Curves on one seed and split"]))
    assert curves == ["linear lr=0.1 s0", "triangular2 lr=0.1 s0"]

    front = links_in(project.client.get_experiment("1").tags[DESCRIPTION])
    assert study.info.run_id in front[study.info.run_name]
    assert [run.info.run_id for run in runs_behind(project, front["all studies"])] == [study.info.run_id]
    purge(project.uri, "runner", Plan.load(root).id, str(root))
    tags = project.client.get_experiment("1").tags
    assert study.info.run_id not in str(tags)
    assert VIEW_TAG + STUDIES in tags


def test_a_comparisons_curves_are_one_for_each_candidate_on_one_split(project):
    project.run(*COMPARISON)
    (study,) = project.runs("tags.study LIKE '%'")
    assert study.info.run_name == "linear vs constant on digits"
    assert study.data.tags["leader"] in study.data.tags["advice"]
    curves = runs_behind(project, links_in(study.data.tags[DESCRIPTION])["Curves on one seed and split"])
    assert sorted(run.data.tags["candidate"] for run in curves) == ["constant", "linear"]
    assert len({run.data.tags["replicate"] for run in curves}) == 1
    every = runs_behind(project, links_in(study.data.tags[DESCRIPTION])["Completed runs"])
    assert sorted(run.data.tags["phase"] for run in every) == ["final"] * 4 + ["leader"]


def test_a_comparison_links_to_the_rates_that_diverged_in_tuning(project):
    project.run(*COMPARISON, "task.rate_factor=100", "optimizer.lr=10")
    (study,) = project.runs("tags.study LIKE '%'")
    diverged = [run for run in project.runs("tags.phase = 'tuning'") if int(run.data.tags["diverged"])]
    link = links_in(study.data.tags[DESCRIPTION])[f"Rates that diverged in tuning ({len(diverged)})"]
    assert {run.info.run_id for run in runs_behind(project, link)} == {run.info.run_id for run in diverged}
    assert "Nothing diverged" not in study.data.tags[DESCRIPTION]


def test_somebody_elses_experiment_keeps_its_empty_description(project, swept):
    from runner.tracking.client import Client
    from runner.tracking.study_mirror import StudyMirror

    theirs = project.client.create_experiment("theirs", (project.path / "theirs").as_uri())
    root = shutil.copytree(swept, project.path / "sweep")
    StudyMirror(Client(project.uri, "theirs"), root, Plan.load(root).outline)
    assert DESCRIPTION not in project.client.get_experiment(theirs).tags


def table(rows=80):
    chance = np.random.default_rng(0)
    columns = {
        "rooms": chance.integers(1, 6, rows),
        "area (m²)": np.where(np.arange(rows) % 9, chance.uniform(20, 200, rows), np.nan),
        "town": chance.choice(["Ely", "Rye", "Wye"], rows),
        "sold": pd.date_range("2031-01-01", periods=rows, freq="5D").strftime("%Y-%m-%d"),
    }
    return pd.DataFrame(columns | {"price": chance.uniform(1, 9, rows), "kind": chance.choice(["flat", "house"], rows)})


@pytest.mark.parametrize("target", ["price", "kind"])
@pytest.mark.filterwarnings("ignore:filled")
def test_the_leader_is_a_model_that_the_registry_takes(project, mlflow, target):
    table().to_csv(project.path / "houses.csv", index=False)
    project.run("-m", "seed=0,1", "data.path=houses.csv", f"data.target={target}", *TINY)
    (study,) = project.runs("tags.study LIKE '%'")
    assert study.info.run_name.endswith("on houses.csv")
    mlflow.register_model(study.data.tags["model_uri"], "houses")
    removal = purge(project.uri, "runner", study.data.tags["study"], str(project.latest))
    assert removal == Removal(deleted=2, registered=1)

    loaded, own = mlflow.pyfunc.load_model("models:/houses/1"), runner.load(project.latest)
    rows = pd.read_csv(project.path / "houses.csv").drop(columns=target)
    assert loaded.metadata.get_input_schema().input_names() == list(rows)
    np.testing.assert_array_equal(loaded.predict(rows), own.predict(project.path / "houses.csv"))
    with pytest.raises(mlflow.MlflowException, match=r"missing inputs \['town'\]"):
        loaded.predict(rows.drop(columns="town"))
    if target == "kind":
        chances = loaded.predict(rows, params={"proba": True})
        np.testing.assert_array_equal(chances[["probability_flat", "probability_house"]], own.predict_proba(rows))


@pytest.mark.slow
@pytest.mark.parametrize(("model", "method"), [("mlp", "predict"), ("rbm", "transform")])
def test_a_model_of_images_takes_an_array(project, mlflow, model, method):
    project.run(f"model={model}", *TINY)
    rows = np.random.default_rng(0).uniform(0, 16, (5, 64))
    loaded = mlflow.pyfunc.load_model(f"runs:/{project.runs()[0].info.run_id}/model")
    np.testing.assert_array_equal(loaded.predict(rows), getattr(runner.load(project.latest), method)(rows))


@pytest.mark.slow
def test_a_frame_made_from_an_array_takes_one_and_a_range_test_has_no_model(project, mlflow):
    rows = np.random.default_rng(0).random((300, 3))
    data = Frame(pd.DataFrame(rows).assign(y=rows.sum(axis=1)), target="y")
    with project.entered():
        result = runner.sweep("train.steps=100", "executor.workers=1", data=data, seed=[0, 1])
        runner.range_test("executor.workers=1", data=data)
    ramp, sweep = project.runs("tags.study LIKE '%'")
    assert sweep.info.run_name == "2 trials: a sweep on a DataFrame"
    loaded = mlflow.pyfunc.load_model(sweep.data.tags["model_uri"])
    np.testing.assert_array_equal(loaded.predict(rows), result.model.predict(rows))
    assert "model_uri" not in ramp.data.tags
    assert "range_test.png" in links_in(ramp.data.tags[DESCRIPTION])["The plot"]


def test_links_lead_to_the_ui_that_shows_this_store(swept, tmp_path, monkeypatch):
    def text(uri="sqlite:////ours.db"):
        return directions.directions(uri, Plan.load(swept).outline, Delivery(None, "1", "abc"))

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    with socket.create_server((directions.HOST, 0)) as taken:
        monkeypatch.setattr(directions, "UI_PORT", port := taken.getsockname()[1])
        with directions.announced("sqlite:////ours.db", port):
            assert text().startswith(f"MLflow: http://127.0.0.1:{port}/#/")
            assert f":{port}/" not in text("sqlite:////other.db")
        (suggested,) = re.findall(r"start `python -m runner ui --port (\d+) --tracking-uri sqlite:////ours.db`", text())
        assert int(suggested) != port
        assert text().count(f"127.0.0.1:{suggested}/") == 3


@pytest.mark.slow
def test_a_long_run_gives_its_link_while_it_trains(project):
    with project.start("train.steps=1e7", "optimizer.lr=1e-3") as process:
        try:
            line = next(line for line in process.stdout if "MLflow" in line)
            (run,) = project.runs()
        finally:
            process.terminate()
            process.communicate()
    assert line.startswith("To watch in MLflow")
    assert run.info.run_id in line
    assert run.info.status == "RUNNING"
