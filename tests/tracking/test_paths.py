import pytest
from sqlalchemy import make_url

from runner.settings import InputError
from runner.tracking import checks
from runner.tracking.address import reveal, sqlite_path, sqlite_uri


@pytest.mark.parametrize("folder", ["100%", "a%20b", "%%41", "%25", "why?", "%?"])
def test_sqlalchemy_is_given_the_true_path(tmp_path, folder):
    uri = reveal(sqlite_uri(database := tmp_path / folder / "mlflow.db"))
    assert make_url(uri).database == str(sqlite_path(uri)) == str(database)


@pytest.mark.parametrize("version", ["1.4.54", "2.0.59"])
def test_a_path_that_an_older_sqlalchemy_would_misread_is_refused(tmp_path, monkeypatch, version):
    monkeypatch.setattr(checks, "version", lambda _: version)
    checks.check_store(sqlite_uri(tmp_path / "100%" / "mlflow.db"), print)
    for folder in ("a%20b", "why?"):
        with pytest.raises(InputError, match=r"needs SQLAlchemy 2\.1"):
            checks.check_store(sqlite_uri(tmp_path / folder / "mlflow.db"), print)
