import pytest

from tests.commands import Project


@pytest.fixture(scope="session")
def swept(tmp_path_factory):
    """The folder of a sweep that MLflow has not seen. Half of its eight trials diverged."""
    project = Project(tmp_path_factory.mktemp("swept"))
    project.quick(
        "-m", "schedule=triangular2,linear", "optimizer.lr=0.1,1e5", "seed=0,1", "train.steps=20", "executor.workers=1"
    )
    return project.latest
