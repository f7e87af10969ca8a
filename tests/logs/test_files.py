"""Logs of each kind, one file at a time."""

import pytest
from tensorboard.summary import Writer

from runner.logs.files import entries, log_files
from runner.logs.values import Value


def read(root):
    return [each[:3] for file in log_files(root) for each in entries(file) if isinstance(each, Value)]


def write_run(folder):
    writer = Writer(str(folder))  # it stores tensors, as Keras does
    writer.add_scalar("val/loss", 0.5, 10)
    writer.add_scalar("val/loss", 0.25, 20)
    writer.close()


def test_event_files_are_found_at_any_depth(tmp_path):
    write_run(tmp_path / "b" / "version_0")
    assert read(tmp_path) == [("val/loss", 0.5, 10), ("val/loss", 0.25, 20)]


@pytest.mark.parametrize("lost", [1, 4, 20])
def test_an_event_file_that_was_cut_short_keeps_its_whole_records(tmp_path, lost):
    write_run(tmp_path)
    (path,) = tmp_path.iterdir()
    path.write_bytes(path.read_bytes()[:-lost])
    (tmp_path / "notes on tfevents.txt").write_text("This is no event file at all.")
    assert read(tmp_path) == [("val/loss", 0.5, 10)]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", "step,loss\n1,0.5\n2,0.25\n"),
        ("a.CSV", '\ufeff"Step","loss"\r\n\r\n 1, 0.5\r\n,\r\nStep,loss\r\n2,2.5e-1'),
        ("a.csv", "My run, again\n\nstep;loss\n1;0,5\n2;0,25\n"),
        ("a.tsv", "# by train.py\nstep\tloss\n1\t0.5\n2\t0.25\n3"),
        ("a.jsonl", '{"step": 1, "loss": 0.5}\nStarting\n{"step": 2, "loss": "0.25"}\n{"step": 3, "lo'),
        ("a.json", '[\n{"step": 1, "loss": 0.5},\n{"step": 2, "loss": 0.25}]'),
        ("a.json", '{"log_history": [{"step": 1, "loss": 0.5}, {"step": 2, "loss": 0.25}], "args": {"loss": 9}}'),
        ("a.csv", "step,metric,value\n1,loss,0.5\n2,loss,0.25\n"),
    ],
)
def test_a_text_log_is_read_however_it_was_saved(tmp_path, name, text):
    (tmp_path / name).write_bytes(text.encode())
    assert read(tmp_path) == [("loss", 0.5, 1), ("loss", 0.25, 2)]


@pytest.mark.parametrize("content", [b"", b"\xff\x00\xfe" * 9, b"[" * 100_000, b'"' + b"x" * 200_000], ids=range(4))
@pytest.mark.parametrize("name", ["a.csv", "a.json", "tfevents"])
def test_a_file_that_is_no_log_gives_nothing(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    assert read(tmp_path) == []
