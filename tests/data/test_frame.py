import numpy as np
import pandas as pd
import pytest

from runner.data import File, Frame
from runner.settings import InputError

N = np.arange(30)


def test_a_saved_frame_is_the_same_data_set(tmp_path):
    table = pd.DataFrame(
        {
            "town": pd.Categorical(["a", "b", None] * 10),
            "count": pd.array([1, None, 3] * 10, "Int64"),
            "flag": pd.array([True, False, None] * 10, "boolean"),
            "mixed": [1, "2.5", None] * 10,
            7: N % 2 == 0,
        },
        index=[f"r{n % 4}" for n in N],
    )
    before, frame = table.copy(), Frame(table, target=7, missing="fill", standardize=False)
    path = frame.save(tmp_path)
    ours, saved = frame.load(), File(path=str(path), **frame.settings).load()
    pd.testing.assert_frame_equal(table, before)
    assert frame.settings == {"target": 7, "missing": "fill", "standardize": False}
    assert (ours.fingerprint, ours.encoding) == (saved.fingerprint, saved.encoding)
    assert ours.train.x[ours.rows.train % 3 == 0][0].tolist() == [1, 0, 1, 1, 1]
    assert list(tmp_path.iterdir()) == [Frame(before).save(tmp_path)] != [Frame(before[1:]).save(tmp_path)]


def test_times_categories_and_the_index():
    when = pd.date_range("2024-03-01", periods=30, freq="h", tz="Asia/Tokyo", name="when")
    table = pd.DataFrame(
        {"at": when, "zone": pd.Categorical(N % 3 * 10), "wait": pd.to_timedelta(N, "min")}, index=when
    )
    data = Frame(table[::-1], order_by="when", exclude=["when"], standardize=False).load()
    assert data.rows.test.tolist() == [5, 4, 3, 2, 1, 0]
    # The first row is 15:00 on 29 February in UTC.
    np.testing.assert_allclose(data.train.x[0], [19782.625, -(0.5**0.5), -(0.5**0.5), 1, 0, 0, 0], rtol=1e-6)
    assert data.train.x[1, -1] == 60


@pytest.mark.parametrize(
    ("table", "names"),
    [
        ({"x": np.eye(30)[:, :2], "z": list(N % 3)}, ["x_0", "x_1", "z"]),
        (pd.DataFrame({("a", "min"): N % 2, ("b", ""): N % 3}), ["a_min", "b"]),
        (pd.DataFrame(np.eye(30)[:, :2]), ["0", "1"]),
    ],
)
def test_column_names(table, names):
    assert [column["name"] for column in Frame(table).load().encoding.columns] == names


@pytest.mark.parametrize(
    ("table", "settings", "message"),
    [
        ([1, 2], {}, "DataFrame or a mapping"),
        ({"a": [1, 2], "b": [1]}, {}, "one length"),
        ({"a": 1, "b": N}, {}, "one length"),
        (pd.DataFrame(), {}, "no rows"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), {}, "several columns called 'a'"),
        ({"a": N}, {"exlude": []}, "Did you mean exclude"),
        ({"a": N}, {"missing": "skip"}, "missing must be"),
        ({"a": N}, {"target": "b"}, "no column 'b' in the frame"),
    ],
)
def test_bad_input_is_refused(table, settings, message):
    with pytest.raises(InputError, match=message):
        Frame(table, **settings).load()
