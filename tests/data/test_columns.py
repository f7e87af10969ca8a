"""What becomes of each kind of column, in training and in prediction."""

import dataclasses
import datetime
import json
import re
import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import dump_svmlight_file, load_digits

from runner.data import Digits, File, Frame
from runner.data.encoding import Encoding
from runner.data.tables.prediction import read_texts
from runner.settings import InputError
from tests.data.support import pasted

N = np.arange(40)
DAYS = [datetime.datetime(2023, 1, 5, 9, 30) + datetime.timedelta(days=11 * n, hours=n) for n in range(40)]


def read(values, **settings):
    return Frame({"a": values, "b": N % 7, "y": N % 2}, "y", **{"standardize": False} | settings).load()


@pytest.mark.parametrize(
    "name", ["NO2(GT)", "it's", 'a "b"', "a,b", "007", "null", "价格", "$HOME", "${x}", "a\\", "1e3"]
)
def test_an_override_survives_the_shell_and_hydra(name):
    with pytest.raises(InputError) as refusal:
        Frame({name: [f"{n} {'kg'[n % 2 :]}" for n in N], "3": N, "b": N % 7}, exclude=[3]).load()
    assert pasted(str(refusal.value).split("\n")[-1]) == {"exclude": [3, name]}


def test_one_refusal_lists_every_doubt_and_its_overrides_work(save):
    rows = [f"café;1,{500 + n};0{1 + n % 9}/02/2024;{n} {'kg'[n % 2 :]};{'ab'[n % 2]}\n" for n in range(40)]
    path = save("".join(rows))
    with pytest.raises(InputError) as refusal:
        File(path=path, target="a").load()
    settings = pasted(str(refusal.value).split("\n")[-1])
    wanted = {"header": False, "thousands": True, "day_first": True}
    assert settings == wanted | {"target": "column5", "exclude": ["column4"]}
    assert File(path=path, standardize=False, **settings).read().x[0, :3].tolist() == [1, 1500, 19754]


@pytest.mark.parametrize(
    "spelling",
    [
        "%Y-%m-%d %H:%M",
        "%Y/%m/%d %H:%M:%S",
        "%Y-%m-%dT%H:%MZ",
        "%d.%m.%Y %H:%M",
        "%m/%d/%y %I:%M %p",
        "%d %b %Y %H:%M",
        "%B %d, %Y %H:%M",
        "%d-%b-%y %H:%M",
    ],
)
def test_dates_give_a_trend_and_cycles(spelling):
    x = read([day.strftime(spelling) for day in DAYS]).raw.x
    days = np.array([(day - datetime.datetime(1970, 1, 1)) / datetime.timedelta(days=1) for day in DAYS])
    np.testing.assert_allclose(x[:, 0], days, rtol=1e-7)
    waves = [wave(2 * np.pi * days / period) for period in (365.2425, 7, 1) for wave in (np.sin, np.cos)]
    np.testing.assert_allclose(x[:, 1:-1].T, waves, atol=1e-6)


@pytest.mark.parametrize("clock", [["6:00", "18:00"], ["06.00.00", "18.00.00"], ["6:00 AM", "6:00 pm"]])
def test_a_time_of_day_is_a_place_on_the_dial(clock):
    assert read(clock * 20).raw.x[:2, :2].tolist() == [[1, 0], [-1, 0]]


@pytest.mark.parametrize(
    ("cells", "wanted"),
    [
        (["1,234.5", "12"], [1234.5, 12]),
        (["1.234,5", "12"], [1234.5, 12]),
        (["1,234,567", "1,500"], [1234567, 1500]),
        (["0,517", "1,500"], [0.517, 1.5]),
        (["1.500", "2.250"], [1.5, 2.25]),
        (["12 %", "7,5 %"], [12, 7.5]),
    ],
)
def test_numbers_that_can_be_read_in_one_way_are(cells, wanted):
    np.testing.assert_allclose(read(cells * 20).raw.x[:2, 0], wanted, rtol=1e-7)


def test_a_stray_word_among_numbers_is_a_gap_with_a_warning():
    data = read(["unknown", *N[1:] / 4])
    assert np.isnan(data.raw.x[:, 0]).tolist() == [True] + [False] * 39
    assert re.search("'unknown'.*'a'", data.warnings[0])


def test_a_few_numbers_and_words_are_categories():
    assert read(["2", "3", "4", "5more"] * 10).encoding.columns[0]["categories"] == ["2", "3", "4", "5more"]


def test_declared_categories_stay_as_written():
    assert read(["a", "A"] * 20, categorical=["a"]).encoding.columns[0]["categories"] == ["A", "a"]


def test_free_text_is_left_out():
    notes = [f"the parcel came on day {n % 30} and was fine" for n in range(90)]
    data = Frame({"a": notes, "b": np.arange(90) % 7}).load()
    assert [column["name"] for column in data.encoding.columns] == ["b"]
    assert "'a'" in data.describe()


def test_rare_categories_are_pooled():
    data = read(["z"] * 20 + ["m"] * 10 + list("abcde") * 2, max_categories=2)
    assert data.raw.x[[0, 20, 30], :-1].tolist() == [[0, 1], [1, 0], [0, 0]]
    assert re.search(r" 5 .*'a'.* 10 .*max_categories=2", data.describe())


@pytest.mark.parametrize("replicate", [None, 3])
def test_a_group_is_the_unit_and_no_feature(replicate):
    data = read([f"P{n:02}" for n in N // 2], group="a", replicate=replicate)
    assert data.encoding.features == 1
    assert data.units.tolist() == (data.rows.test // 2).tolist()
    assert not set(data.units) & set(data.rows.train // 2)


def test_the_latest_dates_are_tested_on():
    data = read([day.strftime("%d/%m/%Y") for day in DAYS[::-1]], order_by="a")
    assert [sorted(rows) for rows in data.rows] == [list(range(14, 40)), list(range(8, 14)), list(range(8))]


@pytest.mark.parametrize(
    ("row", "settings", "message"),
    [
        ("50,1,low.", {}, r"'low\.'.*data.replace"),
        ("7,1,low", {"group": "t"}, "data.group: 7 .*'t'"),
        ("7,1,low", {"order_by": "t"}, "data.order_by.*'t'"),
    ],
)
def test_a_test_file_that_does_not_fit_is_refused(save, row, settings, message):
    train = save("t,x,y\n" + "".join(f"{n},{n % 3},{['low', 'high'][n % 2]}\n" for n in N))
    with pytest.raises(InputError, match=message):
        File(path=train, test_path=save(f"t,x,y\n{row}\n"), target="y", **settings).load()


def test_libsvm_needs_no_suffix_and_a_test_file_may_be_narrower(save):
    x, train = np.random.default_rng(0).integers(3, size=(40, 4)), save("", "a9a")
    dump_svmlight_file(x, N % 2 * 2 - 1, train, zero_based=False)
    raw = File(path=train, test_path=save("1 2:5\n-1 1:7\n"), target="label").read()
    assert raw.x.tolist() == [*x.tolist(), [0, 5, 0, 0], [7, 0, 0, 0]]
    assert raw.encoding.classes == [-1, 1]


def test_years_are_names_and_true_overrules_the_doubt(save):
    body = "".join(f"{n},{n % 3},{n % 2}\n" for n in N)
    assert len(File(path=save("2019,2020,2021\n" + body), target=2021).read().x) == 40
    assert len(File(path=save("0.5,1.5,2.5\n" + body), header=True).read().x) == 40


def inputs_and_notes(encoding, rows):
    with warnings.catch_warnings(record=True, action="always") as notes:
        return encoding.inputs(rows), [str(note.message) for note in notes if note.category is UserWarning]


class TestPrediction:
    @pytest.fixture(scope="class")
    @staticmethod
    def data():
        weights, towns = [f"{1000 + n},5" for n in N], ["Leeds", "York"] * 20
        table = {"weight": weights, "town": towns, "day": [day.strftime("%d/%m/%Y") for day in DAYS], "y": N % 3}
        return Frame(table, "y").load()

    @pytest.fixture
    def encoding(self, data):
        return Encoding(**json.loads(json.dumps(dataclasses.asdict(data.encoding), allow_nan=False)))

    def test_one_row_is_read_as_training_was(self, data, encoding):
        x, notes = inputs_and_notes(encoding, {"weight": "1000,500", "town": "LEEDS", "day": "05/01/2023"})
        every = np.concatenate([data.train.x, data.val.x, data.test.x])
        np.testing.assert_array_equal(x, every[np.concatenate(data.rows) == 0])
        assert notes == []

    def test_gaps_and_new_categories_are_counted(self, data, encoding):
        x, notes = inputs_and_notes(
            encoding, [[None, "Hull", "2023-06-01"], [1020, "Hull", None], [1020, "", "2023-06-01"]]
        )
        assert x[0, 0] == pytest.approx(np.median(data.train.x[:, 0]), abs=1e-5)
        assert np.isfinite(x).all()
        assert not x[:, 1:3].any()
        new, filled = notes
        assert re.search(r"^2 .*'town'.*'Hull'", new)
        assert re.search(r"1 .*'weight'.* 1 .*'town'.* 1 .*'day'", filled)

    def test_other_units_are_noticed(self, encoding):
        assert "'weight'" in inputs_and_notes(encoding, [[1.02, "York", "2023-06-01"]])[1][0]

    def test_divided_pixels_are_noticed(self):
        images, encoding = load_digits().data[:5], Digits().load().encoding
        assert inputs_and_notes(encoding, images)[1] == []
        assert "0 to 16" in inputs_and_notes(encoding, images / 16)[1][0]

    def test_divided_pixels_in_a_table_are_noticed_and_held_out_rows_are_not(self):
        table = pd.DataFrame(load_digits().data)
        data = Frame(table).load()
        assert inputs_and_notes(data.encoding, table.iloc[data.rows.test])[1] == []
        assert len(inputs_and_notes(data.encoding, table / 255)[1]) == 1

    def test_kept_columns_are_text_row_for_row(self, encoding, save):
        path = save("New sales\nRef;weight;town;day\n007;1001,5;York;1/2/2023\n;;;\n=1+1;;York;1/2/2023\n")
        assert read_texts(path, ["ref", "weight"], encoding) == {"Ref": ["007", "=1+1"], "weight": ["1001,5", ""]}
        assert len(encoding.inputs(path)) == 2
