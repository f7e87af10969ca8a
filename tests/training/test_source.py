"""Which edits count as a change to a user's code."""

import pytest

from runner.training import source

FILES = {
    "train.py": "import os, model\nfrom lib.data import load\nRATE = 1\n",
    "model.py": "WIDTH = 8\n",
    "lib/__init__.py": "",
    "lib/data.py": "from . import paths\ndef load(): pass\n",
    "lib/paths.py": "HOME = 'a'\n",
    "base.yaml": "depth: 2\n",
    "unrelated.py": "",
    "results.json": "{}",
}


@pytest.mark.parametrize("start", [["python", "train.py"], ["python", "-m", "train"]])
@pytest.mark.parametrize(
    ("name", "added", "matters"),
    [
        ("train.py", "\n\n# a comment\n", False),
        ("train.py", "RATE = 2\n", True),
        ("model.py", "WIDTH = 9\n", True),
        ("lib/paths.py", "HOME = 'b'\n", True),
        ("base.yaml", "heads: 2\n", True),
        ("unrelated.py", "x = 1\n", False),
        ("results.json", "{}", False),
    ],
)
def test_an_edit(tmp_path, monkeypatch, start, name, added, matters):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "lib").mkdir()
    for path, text in FILES.items():
        (tmp_path / path).write_text(text)
    command = [*start, "--config=base.yaml", "--save", "results.json", "x" * 999 + ".py"]
    before = source.of_command(command)
    (tmp_path / name).write_text(FILES[name] + added)
    assert source.has_changed(before, source.of_command(command)) == matters
