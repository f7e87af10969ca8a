"""What someone finds in MLflow: a study, its links, and its leader's model."""

import json
import re
import shutil
import socket
from dataclasses import replace
from pathlib import Path
from urllib.parse import parse_qs

import numpy as np
import pandas as pd
import pytest

import runner
from runner.data import Frame
from runner.records.made import Made
from runner.records.summary import Summary
from runner.study.plan import Plan
from runner.tracking import directions
from runner.tracking.labels import COLOR, DESCRIPTION, PARENT
from runner.tracking.purge import Removal
from runner.tracking.views import STUDIES, VIEW_TAG
from runner.tracking.writer import Delivery
from tests.commands import assert_mirrored
from tests.tracking.mirroring import KINDS, deliver, mirror_of, remove
from tests.tracking.others import COMPARISON, TINY

pytestmark = pytest.mark.slow


def links_in(markdown):
    return dict(re.findall(r"\[([^]]+)\]\((\S+?)\)", markdown))


def view_behind(project, link):
    query = {key: value for key, (value,) in parse_qs(link.partition("?")[2]).items()}
    if key := query.get("viewStateShareKey"):
        return json.loads(project.client.get_experiment_by_name("runner").tags[VIEW_TAG + key])
    return query


def runs_behind(project, link):
    return project.runs(view_behind(project, link)["searchFilter"])


@pytest.fixture
def mlflow(project):
    import mlflow

    mlflow.set_tracking_uri(project.uri)
    yield mlflow
    mlflow.set_tracking_uri(None)


def test_a_sweep_is_named_by_what_it_varies_and_links_to_its_parts(project, swept):
    root = shutil.copytree(swept, project.path / "sweep")
    study = project.client.get_run(deliver(mirror_of(project, root)).study.run_id)
    assert study.info.run_name == "triangular2 vs linear, lr: a sweep on digits"
    assert study.data.metrics == pytest.approx(runner.results(root).scores)
    assert (study.data.params["train.steps"], study.data.params["data"]) == ("20", "digits")
    assert not study.data.params.keys() & {"optimizer.lr", "schedule", "schedule.max_lr", "seed"}
    assert [run.data.tags.get(PARENT) for run in project.runs()].count(study.info.run_id) == 8

    links = links_in(study.data.tags[DESCRIPTION])
    assert f"{study.info.run_id}/artifacts/report.html" in links["The report"]
    assert [run.info.status for run in runs_behind(project, links["What diverged (4)"])] == ["FAILED"] * 4
    assert "tags.`ending`" in view_behind(project, links["What diverged (4)"])["selectedColumns"]  # it has the step
    curves = sorted(run.info.run_name for run in runs_behind(project, links["Curves"]))
    assert curves == ["linear lr=0.1 s0", "triangular2 lr=0.1 s0"]

    front = links_in(project.client.get_experiment("1").tags[DESCRIPTION])
    assert list(front) == ["all studies"]
    assert [run.info.run_id for run in runs_behind(project, front["all studies"])] == [study.info.run_id]
    remove(project, root)
    tags = project.client.get_experiment("1").tags
    assert study.info.run_id not in str(tags)
    assert VIEW_TAG + STUDIES in tags


@pytest.mark.parametrize("kind", KINDS)
def test_runs_are_told_apart_at_once_and_then_take_the_reports_colours_unless_a_person_chose(project, swept, kind):
    def colors():
        return {Path(run.data.tags["folder"]).name: run.data.tags[COLOR] for run in project.runs("tags.sweep LIKE '%'")}

    root = shutil.copytree(swept, project.path / "sweep")
    (study := mirror_of(project, root, kind)).advance(closing=True)
    assert len(set(colors().values())) == 8
    project.client.set_tag(study.mirrors["0"].run_id, COLOR, "#000000")
    wanted = {str(number): f"#{number + 1:06}" for number in range(8)}
    replace(Summary.load(root), colors=wanted).save(Made(root))
    deliver(study)
    assert colors() == wanted | {"0": "#000000"}
    assert_mirrored(project, root)


@pytest.mark.parametrize("kind", KINDS)
def test_the_leader_is_logged_once_and_its_files_are_those_that_mlflow_would_save(project, swept, mlflow, kind):
    root = shutil.copytree(swept, project.path / "sweep")
    for _ in range(2):
        deliver(mirror_of(project, root, kind))
    (logged,) = mlflow.search_logged_models(["1"], output_format="list")
    leader = project.client.get_run(logged.source_run_id)
    assert (logged.status, leader.data.tags["report"]) == ("READY", "true")
    assert [output.model_id for output in leader.outputs.model_outputs] == [logged.model_id]
    ours = mlflow.pyfunc.load_model(logged.model_uri)
    weights = Path(leader.data.tags["folder"], "weights.npz")
    mlflow.pyfunc.save_model(
        theirs := project.path / "theirs", "runner.tracking.pyfunc", str(weights), pip_requirements=["numpy"]
    )
    flavor = mlflow.models.Model.load(theirs).flavors["python_function"]
    assert (ours.metadata.flavors["python_function"] | {"data": "data/weights.npz"}).items() <= flavor.items()
    files = {Path(file.path).name for file in project.client.list_logged_model_artifacts(logged.model_id)}
    assert files == {path.name for path in theirs.rglob("*") if path.is_file()}


@pytest.mark.parametrize(("lines", "charts"), [(1, None), (3, ["val/loss"])])
def test_a_script_has_a_link_to_its_curves_only_if_it_has_any(project, lines, charts):
    project.write("train.py", f"for step in range({lines}): print(f'step={{step}} val_loss={{3 - step}}')")
    sweep = ["-m", "optimizer.lr=0.1,0.2", "model.scores={val/loss:val_loss}"]
    output = project.run(*sweep, "--", "python", "train.py", "{lr}")
    (link,) = re.findall(r"#/experiments\S+", output.rpartition("Report")[2])
    assert ("viewStateShareKey" in link) == bool(charts)
    if charts:
        assert [chart["metricKey"] for chart in view_behind(project, link)["compareRunCharts"]] == charts


def test_a_command_that_stops_on_an_error_is_failed_and_has_the_error_and_the_output(project):
    project.write("train.py", "print('no score here')")
    sweep = ["-m", "optimizer.lr=0.1,0.2", "model.scores={val/loss:absent_loss}"]
    project.run(*sweep, "--", "python", "train.py", "{lr}", status=2)
    assert project.runs("tags.sweep LIKE '%'")
    for run in project.runs():
        assert run.info.status == "FAILED"
        assert "absent" in run.data.tags[DESCRIPTION]
        assert "study" in run.data.tags or "output.log" in project.artifacts(run)


def test_a_comparisons_curves_are_one_for_each_candidate_on_one_split(project):
    project.run(*COMPARISON)
    (study,) = project.runs("tags.study LIKE '%'")
    assert study.info.run_name == "linear vs constant on digits"
    assert study.data.tags["leader"] in study.data.tags["advice"]
    curves = runs_behind(project, links_in(study.data.tags[DESCRIPTION])["Curves"])
    assert sorted(run.data.tags["candidate"] for run in curves) == ["constant", "linear"]
    assert len({run.data.tags["replicate"] for run in curves}) == 1
    every = runs_behind(project, links_in(study.data.tags[DESCRIPTION])["Completed runs"])
    assert sorted(run.data.tags["phase"] for run in every) == ["final"] * 4 + ["leader"]
    (legend,) = runner.results(project.latest).figures["curves"].legends
    colors = {text.get_text(): line.get_color() for text, line in zip(legend.texts, legend.get_lines(), strict=True)}
    runs = project.runs("tags.candidate LIKE '%'")
    assert {(run.data.tags["candidate"], run.data.tags[COLOR]) for run in runs} == set(colors.items())


def test_each_condition_has_a_named_link_to_its_own_curves(project):
    project.run(*COMPARISON, "+task.across={train.batch_size:[16,64]}")
    (study,) = project.runs("tags.study LIKE '%'")
    links = links_in(study.data.tags[DESCRIPTION])
    for size in ("16", "64"):
        (link,) = [link for name, link in links.items() if name.startswith("Curves") and size in name]
        assert [run.data.params["train.batch_size"] for run in runs_behind(project, link)] == [size] * 2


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
    (logged,) = mlflow.search_logged_models(["1"], output_format="list")
    mlflow.register_model(study.data.tags["model_uri"] if target == "price" else logged.model_uri, "houses")
    removal = remove(project, project.latest)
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


@pytest.mark.parametrize(("model", "method"), [("mlp", "predict"), ("rbm", "transform")])
def test_a_model_of_images_takes_an_array(project, mlflow, model, method):
    project.run(f"model={model}", *TINY)
    rows = np.random.default_rng(0).integers(0, 16, (5, 64))
    loaded = mlflow.pyfunc.load_model(f"runs:/{project.runs()[0].info.run_id}/model")
    wanted = getattr(runner.load(project.latest), method)(rows.astype(float))
    for given in (rows, rows.astype("uint8"), rows.astype("float32"), rows.astype(float), pd.DataFrame(rows)):
        np.testing.assert_array_equal(loaded.predict(given), wanted)
    with pytest.raises(runner.InputError, match="64"):
        loaded.predict(rows[:, 1:])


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
    assert "report.html" in links_in(ramp.data.tags[DESCRIPTION])["The report"]
    assert "report.html" in project.artifacts(ramp)


def test_links_lead_to_the_ui_that_shows_this_store(tmp_path, monkeypatch):
    def text(uri="sqlite:////ours.db"):
        return directions.directions(uri, Delivery(None, "#/experiments/1"))

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    with socket.create_server((directions.HOST, 0)) as taken:
        monkeypatch.setattr(directions, "UI_PORT", port := taken.getsockname()[1])
        with directions.announced("sqlite:////ours.db", port):
            assert text().startswith(f"MLflow: http://127.0.0.1:{port}/#/")
            assert f":{port}/" not in text("sqlite:////other.db")
        (suggested,) = re.findall(r"start `python -m runner ui --port (\d+) --tracking-uri sqlite:////ours.db`", text())
        assert int(suggested) != port
        assert text().count(f"127.0.0.1:{suggested}/") == 1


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
