import numpy as np
import pytest
from sklearn.datasets import load_digits

from runner.data import Digits, File, Frame
from runner.data.base import Contents, Raw
from runner.data.encoding import Encoding
from runner.data.stacked import StackedData
from runner.settings import InputError
from tests.support import Blobs


def test_digits_are_scikit_learns():
    raw, want = Digits().read(), load_digits()
    np.testing.assert_array_equal(raw.x, want.data)
    np.testing.assert_array_equal(raw.y, want.target)


@pytest.mark.parametrize(("given", "sizes"), [(0, [130, 30, 40]), (100, [85, 15, 100])])
def test_splits_hold_each_row_once(given, sizes):
    splits = Blobs().split(200, given)
    assert [len(rows) for rows in splits] == sizes
    assert sorted(np.concatenate(splits)) == list(range(200))
    assert splits[2].min() >= given


def test_the_split_follows_its_own_seed():
    first, again, other = (Blobs(split_seed=seed).split(200, 0)[0].tolist() for seed in (0, 0, 1))
    assert first == again != other


def test_an_empty_split_is_refused():
    with pytest.raises(InputError, match="0 for validation"):
        Blobs(val_fraction=0.001).load()


def test_scaling_is_fitted_on_the_training_rows_alone():
    source = Blobs(classes=0)
    raw, data = source.read(), source.load()
    train, _, test = source.split(len(raw.x), 0)
    for got, values in ((data.test.x, raw.x), (data.test.y[:, 0], raw.y)):
        want = (values[test] - values[train].mean(axis=0)) / values[train].std(axis=0)
        np.testing.assert_allclose(got, want, atol=1e-5)


def test_images_share_one_mean_and_deviation():
    x = Digits().load().train.x
    assert (x.mean(), x.std()) == pytest.approx((0, 1), abs=1e-4)
    assert x[:, 0].mean() < -0.5  # a corner pixel, which is always blank


def test_images_become_the_inputs_of_training():
    source = Digits(binarize=True, standardize=False)
    data, images = source.load(), load_digits().images[source.split(1797, 0)[2]]
    np.testing.assert_array_equal(data.test.x, images.reshape(-1, 64) > 8)
    np.testing.assert_array_equal(data.encoding.inputs(images), data.test.x)
    np.testing.assert_array_equal(data.encoding.inputs(images[0]), data.test.x[:1])


@pytest.mark.parametrize(
    ("rows", "message"),
    [([[1] * 63], "rows of 64 values"), ([[np.nan] * 64], "row 1 has a missing"), ("a.csv", "no file at a.csv")],
)
def test_unusable_images_are_refused(rows, message):
    with pytest.raises(InputError, match=message):
        Digits().load().encoding.inputs(rows)


@pytest.mark.parametrize("settings", [{}, {"standardize": False, "binarize": True}, {"binarize": True}])
def test_a_cohort_gathers_what_each_splits_encoding_makes_of_the_raw_rows(make_backend, settings):
    random, backend = np.random.default_rng(0), make_backend()
    table = {"a": random.random(900), "b": random.choice(list("xyz"), 900), "y": 1e6 + random.random(900)}
    table["a"][::7] = np.nan
    datasets = [Frame(table, "y", replicate=number, **settings).load() for number in range(2)]
    stacked = StackedData(backend, datasets)
    blocks = [[backend.host(part).copy() for part in block] for block in stacked.blocks("train")]
    x, y = (np.concatenate(parts, axis=1) for parts in zip(*blocks, strict=True))
    for k, data in enumerate(datasets):
        want = data.encoding.scale(data.encoding.fill(data.raw.x[data.rows.train]))
        np.testing.assert_array_equal(x[k], want)
        np.testing.assert_array_equal(data.train.x, want)
        targets = table["y"][data.rows.train]
        np.testing.assert_allclose(y[k, :, 0], (targets - targets.mean()) / targets.std(), atol=1e-6)


def test_adopted_contents_are_not_read_again_until_the_file_changes(tmp_path):
    path = tmp_path / "table.csv"
    path.write_text("a,y\n" + "".join(f"{n},{n % 2}\n" for n in range(40)))
    source = File(path=str(path), target="y")
    elsewhere = Raw(np.ones((50, 1), np.float32), None, Encoding(features=1))
    source.adopt(Contents(source._version(), elsewhere))
    assert source.load().raw is elsewhere
    path.write_text(path.read_text() + "40,0\n")
    assert len(source.load().raw.x) == 41
