import pytest


@pytest.fixture
def save(tmp_path):
    """Write text or bytes to a new file, and give its path."""

    def save(content, name="table.csv"):
        path = tmp_path / str(len(list(tmp_path.iterdir()))) / name
        path.parent.mkdir(parents=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return str(path)

    return save
