import pytest
import yaml

from tests.commands import Project, read_csv, trial_folders

SEARCH = ["-m", "experiment=optuna", "hydra.sweeper.n_trials=12", "hydra.sweeper.n_jobs=4", "train.steps=60"]


@pytest.mark.slow
def test_a_search_outlives_divergence_and_has_one_report(tmp_path):
    project = Project(tmp_path)
    project.run(*SEARCH, "metric=val/accuracy", "optimizer.lr=tag(log,interval(0.01,1e5))", "executor.workers=1")
    folders = trial_folders(project.latest)
    results = [folder.outcome() for folder in folders]
    assert {result.state for result in results[:4]} == {"completed", "diverged"}

    starts = [int(folder.points.read(0, 1)["time"][0]) for folder in folders]
    assert starts == [start for start in sorted(set(starts)) for _ in range(4)]  # a cohort shares its timestamps

    best = max(result.scores["val/accuracy"] for result in results if result.state == "completed")
    assert yaml.safe_load((project.latest / "optimization_results.yaml").read_text())["best_value"] == -best
    rows = read_csv(project.latest / "results.csv")
    assert (len(rows), float(rows[0]["mean"])) == (12, pytest.approx(best))
    assert len(project.runs("tags.report = 'true'")) == 1
    assert len({run.data.tags["sweep"] for run in project.runs() if "study" not in run.data.tags}) == 1


def test_maximizing_is_refused(tmp_path):
    assert "must be minimize" in Project(tmp_path).run(*SEARCH, "hydra.sweeper.direction=maximize", status=2)


def test_a_storage_that_optuna_cannot_open_is_refused_with_the_cause(tmp_path):
    output = Project(tmp_path).quick(*SEARCH, "hydra.sweeper.storage=sqlite:///study.db", status=2)
    assert "needs SQLAlchemy 1.4" in output
    assert not list(tmp_path.iterdir())
