"""A password is written nowhere, however it comes in."""

import socket

import pytest
from sqlalchemy import make_url

import runner
from runner.tracking.address import conceal, reveal
from tests.cluster.checks import files_with
from tests.commands import Project

SECRET = "hunter2"


@pytest.fixture
def uri():
    """At a port that we hold and do not serve."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://ann@corp.example:{SECRET}@127.0.0.1:{held.getsockname()[1]}"


@pytest.mark.parametrize(
    ("uri", "shown"),
    [
        ("https://ann:a%40b@host/path", "https://ann@host/path"),
        ("http://ann@corp.example:pw@127.0.0.1:5053", "http://ann@corp.example@127.0.0.1:5053"),
        ("http://ann:pw@[::1]:5053", "http://ann@[::1]:5053"),
        ("postgresql://db/runs?password=a/b#c&user=ann", "postgresql://db/runs?user=ann"),
        ("postgresql://ann:pw@db:5432/runs?user=ann@corp", "postgresql://ann@db:5432/runs?user=ann@corp"),
        ("postgresql:///runs?host=/tmp&sslpassword=a@b", "postgresql:///runs?host=/tmp"),
        ("mssql+pyodbc://db/runs?PWD=pw", "mssql+pyodbc://db/runs"),
        ("postgresql://db:5432/runs?user=ann@corp", None),
        ("postgresql://db/runs?passfile=/home/ann/.pgpass", None),
        ("http://host:5000/mlflow", None),
        ("sqlite:///C:/ann@lab/runs.db", None),
    ],
)
def test_only_the_password_is_removed(uri, shown):
    assert conceal(uri) == (shown or uri)


@pytest.mark.parametrize("password", ["12/34", "p@s/s", "a?b=c", "a#b", "[a]", "a b:c", "pä'ß\\", "100%"])
def test_a_driver_gets_a_password_that_was_not_escaped(password):
    public = conceal(f"postgresql://ann:{password}@db:5432/runs")
    assert public == "postgresql://ann@db:5432/runs"
    url = make_url(reveal(public))
    assert (url.username, url.password, url.host, url.database) == ("ann", password, "db", "runs")


def test_a_driver_gets_a_user_with_an_at_sign():
    url = make_url(reveal("postgresql://db:5432/runs?user=ann@corp"))
    assert (url.host, url.port, dict(url.query)) == ("db", 5432, {"user": "ann@corp"})


@pytest.mark.parametrize("source", ["argument", "variable", "yaml", "interpolation", "keyword", "string"])
def test_no_file_and_no_output_has_it(tmp_path, uri, source):
    project, quick = Project(tmp_path), ["train.steps=5", "tracking.enabled=false", "hydra.output_subdir=.hydra"]
    project.write("my/experiment/lab.yaml", f"# @package _global_\ntracking:\n  uri: {uri}\n")
    project.environment["MLFLOW_TRACKING_URI" if source == "variable" else "STORE"] = uri
    given = {
        "argument": [f"tracking.uri={uri}"],
        "variable": [],
        "yaml": ["-cd", "my", "experiment=lab"],
        "interpolation": ["tracking.uri=${oc.env:STORE}"],
    }
    if source in given:
        assert SECRET not in project.run(*quick, *given[source])
        assert SECRET not in project.run(*quick, *given[source], "--cfg", "job", "--resolve")
    else:
        with project.entered():
            overrides, tracking = ([f"tracking.uri={uri}"], None) if source == "string" else ([], {"uri": uri})
            runner.train(*quick, *overrides, tracking=tracking)
    public = uri.replace(f":{SECRET}", "")
    assert project.latest / "plan.json" in files_with(public, project.latest)
    assert not files_with(SECRET, project.latest)
    assert make_url(reveal(public)).password == SECRET


@pytest.mark.slow
def test_a_store_that_is_out_of_reach_is_named_without_it(tmp_path, uri):
    output = Project(tmp_path).shell(
        "-m", "seed=0,1", "train.steps=5", f"tracking.uri={uri}", "tracking.wait_seconds=1"
    )
    assert "resume" in output
    assert SECRET not in output
    assert not files_with(SECRET, tmp_path)


@pytest.mark.parametrize("form", ["tracking.url={}", "+tracking.url={}", 'tracking={{uri:"{}"}}', "{}", "seed=1 {}"])
def test_a_refusal_does_not_show_it(tmp_path, uri, form):
    assert SECRET not in Project(tmp_path).quick(*form.format(uri).split(), status=2)
