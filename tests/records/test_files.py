import numpy as np
import pytest

import runner
from runner.records.files import read_arrays, read_json, replacing, write_json
from runner.records.points import POINT, Points
from runner.settings import InputError

NAMES = ["lr", "train/loss"]


def points(*pairs, time):
    return np.array([(step, metric, 0.5, time) for step, metric in pairs], POINT)


def test_a_replay_adds_only_new_points_and_mends_a_torn_end(tmp_path):
    curve = Points(tmp_path)
    curve.append(points((0, 0), (0, 1), (1, 0), time=1), NAMES)
    with curve.path.open("ab") as file:
        file.write(b"torn")
    assert curve.steps_done() == 2
    curve.append(points((0, 1), (1, 0), (1, 1), (2, 0), time=2), NAMES)
    assert curve.read()[["step", "metric", "time"]].tolist() == [(0, 0, 1), (0, 1, 1), (1, 0, 1), (1, 1, 2), (2, 0, 2)]


def test_a_failed_write_leaves_the_old_file_and_no_other(tmp_path):
    write_json(path := tmp_path / "note.json", {"a": 1})

    def write_half():
        with replacing(path) as file:
            file.write(b"{")
            raise OSError("No space left on device")

    with pytest.raises(OSError, match="No space"):
        write_half()
    assert read_json(path) == {"a": 1}
    assert list(tmp_path.iterdir()) == [path]


def test_pickles_and_missing_weights_are_refused(tmp_path):
    np.savez(tmp_path / "other.npz", about=np.array([{}], dtype=object))
    with pytest.raises(InputError, match="allow_pickle"):
        read_arrays(tmp_path / "other.npz")
    with pytest.raises(InputError, match=r"weights\.npz"):
        runner.load(tmp_path)
