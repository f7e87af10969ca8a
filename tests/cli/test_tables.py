"""Tables through the real command: the defaults train, a hollow score is called out, and the model predicts."""

import numpy as np
import pandas as pd
import pytest
from hydra.core.override_parser.types import Quote, QuotedString

import runner
from runner.config.arguments import parse, tidy
from runner.data import File, Frame
from tests.commands import read_csv

pytestmark = pytest.mark.slow

RANDOM = np.random.default_rng


def sweep(tmp_path, table, *overrides, **settings):
    return runner.sweep(
        *overrides, data=Frame(table, "y"), tracking="none", executor={"workers": 1}, folder=tmp_path, **settings
    )


@pytest.mark.filterwarnings("ignore")
def test_correlated_columns_diverge_unclipped_and_train_on_the_defaults(tmp_path):
    size = RANDOM(0).lognormal(size=600)
    table = pd.DataFrame({f"x{n}": size * (1 + 0.05 * RANDOM(n).standard_normal(600)) for n in range(8)}).assign(y=size)
    assert set(sweep(tmp_path / "a", table, seed=range(5)).trials["outcome"]) == {"completed"}
    assert "diverged" in set(sweep(tmp_path / "b", table, "optimizer.clip_norm=null", seed=range(5)).trials["outcome"])


def test_a_last_batch_of_one_row_does_no_harm(tmp_path):
    settings = {"schedule": "constant", "seed": range(5), "tracking": "none", "folder": tmp_path}
    table = runner.sweep("train.batch_size=389,390", "train.epochs=20", "optimizer.lr=0.2", **settings).table
    assert table["val/loss"].max() < 1.2 * table["val/loss"].min()


def test_random_labels_do_not_beat_the_baseline(tmp_path):
    table = pd.DataFrame(RANDOM(0).random((300, 20))).assign(y=RANDOM(1).choice(["a", "b"], 300))
    with pytest.warns(UserWarning, match=r"does not beat the trivial baseline \(the commonest class\)"):
        result = sweep(tmp_path, table, seed=[0])
    assert "does not beat" in (tmp_path / "report.html").read_text()
    assert result.baseline["test/loss"] == pytest.approx(np.log(2), abs=0.01)


@pytest.mark.filterwarnings("error::UserWarning")
def test_a_model_that_has_learnt_noise_gets_a_remedy_that_works(tmp_path):
    x = RANDOM(0).standard_normal((300, 13))
    table = pd.DataFrame(x).assign(y=x[:, 0] + 1.2 * RANDOM(1).standard_normal(300) > 0)
    with pytest.warns(UserWarning, match="does not beat .* add train.keep=best"):
        sweep(tmp_path / "a", table, "train.epochs=60", seed=[0])
    result = sweep(tmp_path / "b", table, "train.epochs=60", "train.keep=best", seed=[0])
    assert result.scores["test/loss"] < result.baseline["test/loss"]


@pytest.mark.filterwarnings("ignore")
def test_class_weights_help_the_rare_class(tmp_path):
    x = RANDOM(0).standard_normal(3000)
    table = pd.DataFrame({"x": x, "y": np.where(x + 1.5 * RANDOM(1).standard_normal(3000) > 3, "rare", "usual")})
    ranked = sweep(
        tmp_path, table, "model.class_weights=null,balanced", "train.epochs=3", metric="val/balanced_accuracy"
    ).table
    assert ranked["model.class_weights"][0] == "balanced"
    assert "model.class_weights=balanced" in Frame(table, "y").load().describe()
    assert ranked["test/balanced_accuracy"][0] > 0.65 > ranked["test/balanced_accuracy"][1]


@pytest.mark.parametrize("setting", ["group", "order_by"])
@pytest.mark.filterwarnings("ignore")
def test_replicates_respect_groups_and_order(tmp_path, setting):
    table = pd.DataFrame({"key": np.repeat(np.arange(40), RANDOM(0).integers(3, 9, 40))})
    table = table.assign(x=RANDOM(1).random(len(table)), y=lambda t: t["x"] + RANDOM(2).random(len(table)))
    settings = {"train": {"epochs": 2}, "rates": 3, "seeds": 2, "tracking": "none", "executor": {"workers": 1}}
    result = runner.compare(data=Frame(table, "y", **{setting: "key"}), metric="val/mae", folder=tmp_path, **settings)
    for run in result.runs:
        train, val, test = (set(table["key"][rows]) for rows in run.trial.data.load().rows)
        assert max(train) < min(val) <= max(val) < min(test) if setting == "order_by" else not train & (val | test)
    assert ("test groups" in (tmp_path / "report.html").read_text()) == (setting == "group")


def test_predict_keeps_text_as_text_and_counts_what_is_new(project):
    rows = [f"{n % 7},{'ab'[n % 2]},{['=no', 'yes'][n % 7 + 3 * (n % 2) > 5]}" for n in range(200)]
    project.write("t.csv", "\n".join(["x,kind,价格(ppb)", *rows]))
    output = project.quick("data.path=t.csv", "data.target=价格(ppb)", "data.all_rows=true")
    assert "200 train" in output
    project.write("new.csv", "Ref,Kind,x\n@a,a,0\nb,b,6\nc,z,\n")
    output = project.run("predict", project.latest, "new.csv", "-o", "out.csv", "--proba", "--keep", "ref")
    assert "1 row(s) have a 'kind' that training never saw" in output
    first, second, _ = read_csv(project.path / "out.csv")
    assert (first["Ref"], first["prediction"], second["prediction"]) == ("'@a", "'=no", "yes")
    assert float(second["probability_yes"]) > 0.9
    assert "would overwrite" in project.run("predict", project.latest, "new.csv", "-o", "new.csv", status=2)


def test_predict_replaces_only_earlier_predictions_unless_it_is_forced(project):
    files = {
        "t.csv": "\n".join(["x,z,prediction", *(f"{n % 7},{n % 5},{n % 7 + n % 5 + n / 99}" for n in range(200))]),
        "notes.txt": "Mine.",
        "checked.csv": "prediction,right?\n3,yes",
        "labelled.csv": "id,truth,prediction\na,4,3",
    }
    for name, text in (files | {"new.csv": "id,x,z\na,1,2", "empty.csv": ""}).items():
        project.write(name, text)
    project.quick("data.path=t.csv", "data.target=prediction", "train.steps=5")
    predict = ["predict", project.latest, "new.csv", "-o"]
    for name, text in files.items():
        assert "--force" in project.run(*predict, name, status=2)
        assert (project.path / name).read_text() == text
    for name, *options in (["out.csv", "--keep", "id"], ["out.csv"], ["empty.csv"], ["notes.txt", "--force"]):
        project.run(*predict, name, *options)
        assert list(read_csv(project.path / name)[0]) == [*options[1:], "prediction"]


@pytest.mark.filterwarnings("error", "ignore::sqlalchemy.exc.SADeprecationWarning")  # of MLflow, making the store
def test_a_name_with_brackets_or_other_letters_needs_no_quotes_and_no_warning(project):
    project.write(
        "t.csv", "\n".join(["x,NO2(ppb),价格", *(f"{n * 7 % 11},{n % 13 / 3},{n % 17 / 3}" for n in range(200))])
    )
    for target in ("NO2(ppb)", "价格"):
        assert f"target: '{target}'" in project.quick("data.path=t.csv", f"data.target={target}", "task=preview")


ROWS = [f"{n * 7 % 11},{n % 13 / 3}" for n in range(200)]


@pytest.mark.parametrize(
    ("path", "name"), [("a,b.csv", "Output [kW]"), ("2031_07", "weight, net"), ("Bob's {1}=.csv", "1.50")]
)
def test_names_and_paths_stay_text(project, path, name):
    project.write(path, "\n".join([f'x,"{name}",T [K]', *(f"{row},1" for row in ROWS)]))
    typed = [f"data.path={path}", f"data.target={name}", "data.exclude=[T [K]]", "hydra.run.dir=2031_08"]
    output = project.quick(*typed, "task=preview")
    assert f"target: '{name}'" in output
    assert "left out: 'T [K]'" in output
    assert (project.path / "2031_08" / "plan.json").exists()


def test_a_sweep_parts_paths_at_commas_unless_they_name_a_file(tmp_path):
    (path := tmp_path / "a,b.csv").touch()
    assert not parse(tidy(["-m", f"data.path={path}"])[-1]).is_sweep_override()
    assert parse(tidy(["-m", "data.target=y,T (a, b),2020"])[-1]).value().list == [
        "y",
        QuotedString("T (a, b)", Quote.double),
        2020,
    ]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("form", ["frame", "file", "mapping"])
def test_a_name_in_python_is_no_interpolation(tmp_path, form):
    name, path = "cost ${seed}", str(tmp_path / "t.csv")
    table = pd.DataFrame({"x": np.arange(60) % 7, name: np.arange(60) / 3})
    table.to_csv(path, index=False)
    data = {
        "frame": Frame(table, name),
        "file": File(path=path, target=name),
        "mapping": {"path": path, "target": name},
    }
    result = runner.train(data=data[form], train={"epochs": 1}, tracking="none", folder=tmp_path / "run")
    assert result.runs[0].trial.config["data"]["target"] == name


def test_a_path_implies_a_file_unless_the_experiment_has_chosen_one(tmp_path):
    assert "data=file" in tidy(["-m", "experiment=optuna", "data.path=t.csv"])
    (tmp_path / "experiment").mkdir()
    (tmp_path / "experiment/mine.yaml").write_text("# @package _global_\ndefaults:\n  - override /data: file\n")
    assert "data=file" not in tidy(["experiment=mine", "-cd", str(tmp_path), "data.path=t.csv"])
