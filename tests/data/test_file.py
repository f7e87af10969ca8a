import csv
import dataclasses
import datetime
import decimal
import gzip
import io
import itertools
import json
import pickle
import unicodedata
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml

from runner.backends import NumPyBackend
from runner.data import File
from runner.data.encoding import Encoding
from runner.settings import InputError
from tests.data.support import cases

NAMES = ["size", "net weight", "région", "kind"]
REGIONS, KINDS = ["NA", "south west", "Île"], ["café", "tea"]
ROWS = [[n * 1.25 - 3, 1000 + 37 * n, REGIONS[n % 3], KINDS[n % 2]] for n in range(24)]
X = np.array([[*row[:2], *np.eye(3)[n % 3]] for n, row in enumerate(ROWS)])
COLUMNS = dict(zip(NAMES, map(list, zip(*ROWS, strict=True)), strict=True))


def text(rows=ROWS, names=NAMES, **dialect):
    out = io.StringIO()
    csv.writer(out, **{"lineterminator": "\n"} | dialect).writerows([names, *rows])
    return out.getvalue()


def changed(name, values):
    """The table with another column, or with other values in some rows of one."""
    if isinstance(values, dict):
        values = [values.get(row, value) for row, value in enumerate(COLUMNS[name])]
    columns = COLUMNS | {name: values}
    return text(zip(*columns.values(), strict=True), columns)


def npz(**arrays):
    out = io.BytesIO()
    np.savez(out, **arrays)
    return out.getvalue()


def workbook(**sheets):
    out = io.BytesIO()
    with pd.ExcelWriter(out, engine="openpyxl") as writer:
        for name, rows in sheets.items():
            padded = zip(*itertools.zip_longest(*rows), strict=True)
            pd.DataFrame(padded).to_excel(writer, sheet_name=name, header=False, index=False)
    return out.getvalue()


CLEAN = text()
ARFF = """% Drinks
@relation drinks
@attribute size numeric
@attribute 'net weight' integer
@attribute région {NA,'south west',Île}
@attribute kind {tea,café}
@data"""
PARQUET = pd.DataFrame(COLUMNS).to_parquet()


@pytest.fixture
def source(save):
    def source(content=CLEAN, name="table.csv", **settings):
        return File(path=save(content, name), **{"target": "kind"} | settings)

    return source


def test_the_yaml_holds_the_defaults():
    node = yaml.safe_load((Path(__file__).parents[2] / "conf/data/file.yaml").read_text())
    defaults = json.loads(json.dumps({field.name: field.default for field in dataclasses.fields(File)}))
    assert node | {"binarize": False, "standardize": True} == defaults | {"_target_": "runner.data.File"}


@cases(
    ("content", "settings"),
    {
        "clean": (CLEAN, {}),
        "BOM and CRLF": ("\ufeff" + text(lineterminator="\r\n"), {}),
        "mixed line ends": (CLEAN.replace("\n", "\r\n", 5), {}),
        "quoted semicolons": (text(delimiter=";", quoting=csv.QUOTE_ALL), {}),
        "gzipped tabs": (gzip.compress(text(delimiter="\t").encode()), {"name": "table.TSV.GZ"}),
        "spaces": (text(delimiter=" "), {"delimiter": "space"}),
        "padding": (CLEAN.replace(",", " , ").replace("h w", "h\xa0w"), {}),
        "blank rows": (CLEAN.replace("tea\n", "tea\n\n,,,\n  \n"), {}),
        "title": ("Sales, by kind\n\n" + text(delimiter=";"), {}),
        "padded title": ("Sales,,,\n,,,\n" + CLEAN, {}),
        "wide title": ("a,b,c,d\n" + CLEAN, {"skip_rows": 1}),
        "no header": (CLEAN.split("\n", 1)[1], {"header": False, "target": "column4"}),
        "names": (text(names=[" Size", "NET WEIGHT", "Région", " KIND "]), {}),
        "a year for a name": (text(names=[*NAMES[:3], 2020]), {"target": 2020}),
        "SQL for names": (text(names=['a" FROM x; --', "$path", "*", "it's"]), {"target": "it's"}),
        "decomposed accents": (unicodedata.normalize("NFD", CLEAN), {}),
        "typographic minus": (CLEAN.replace("-", "−"), {}),
        "pandas index": (pd.DataFrame(COLUMNS).to_csv(), {}),
        "cp1252": (CLEAN.encode("cp1252"), {"encoding": "cp1252"}),
        "utf-16": (CLEAN.encode("utf-16"), {"encoding": "utf-16"}),
        "decimal commas": (
            text([[str(a).replace(".", ","), f"{b:,}".replace(",", "."), *rest] for a, b, *rest in ROWS]),
            {"decimal": "comma", "thousands": True},
        ),
        "decimal commas, unasked": (text([[str(a).replace(".", ","), *rest] for a, *rest in ROWS], delimiter=";"), {}),
        "thousands with spaces": (changed("net weight", [f"{b:,}".replace(",", " ") for _, b, *_ in ROWS]), {}),
        "currency": (changed("size", [f"${a}".replace("$-", "-$") for a, *_ in ROWS]), {}),
        "units": (changed("net weight", [f"{b} kg" for _, b, *_ in ROWS]), {}),
        "single quotes": (text(quotechar="'", quoting=csv.QUOTE_NONNUMERIC), {}),
        "aligned": ("".join("{:>8}  {:>12}  {:<12}  {}\n".format(*row) for row in [NAMES, *ROWS]), {}),
        "aligned and quoted": ("".join('{:<6} "{}"\t"{}"  {}\n'.format(*row) for row in [NAMES, *ROWS]), {}),
        "letter case": (changed("kind", {0: "CAFÉ", 1: "Tea"}).replace("south west", "South  West", 1), {}),
        "totals": (CLEAN + "Total,34212,,tea\n", {}),
        "no label": (CLEAN + "1,2,NA,\n1,2,NA,?\n1,2,NA,NA\n", {}),
        "empty column": (changed("notes", [""] * 24), {}),
        "identifier": (changed("ref", [f"u{n}" for n in range(24)]), {}),
        "numbered identifier": (changed("OrderID", [7 * n for n in range(24)]), {}),
        "tickets": (changed("ticket", [f"{'PC ' * (n % 3 == 0)}{1700 + n}" for n in range(24)]), {}),
        "workbook": (workbook(Notes=[["see Sales"]], Sales=[["Sales"], [], NAMES, *ROWS]), {"name": "a.xlsx"}),
        "a named sheet": (workbook(a=[NAMES, *ROWS * 2], b=[NAMES, *ROWS]), {"name": "a.xlsx", "sheet": "b"}),
        "arff": (ARFF + text(names=[], quotechar="'", quoting=csv.QUOTE_NONNUMERIC), {"name": "a.arff"}),
        "excluded": (changed("Order_ID", [f'a,"\n{n}' for n in range(24)]), {"exclude": ["order id"]}),
        "dropped": (CLEAN + "NA,1,north,milk\n1,1,,tea\n1,1,NA,\n", {"missing": "drop"}),
        "parquet": (PARQUET, {"name": "table.parquet"}),
        "npz": (npz(x=X[:, :2], r=COLUMNS["région"], kind=COLUMNS["kind"], z=[1]), {"name": "a.npz", "exclude": ["z"]}),
    },
)
def test_every_form_of_the_table_reads_the_same(source, content, settings):
    raw = source(content, **settings).read()
    np.testing.assert_array_equal(raw.x, X)
    assert [raw.encoding.classes[int(index)] for index in raw.y] == COLUMNS["kind"]


def test_the_fingerprint_follows_values_and_not_form(source):
    messy = "\ufeffSales\n" + text(names=[name.upper() for name in NAMES], delimiter=";")
    same = source(), source(messy), source(PARQUET, "a.parquet")
    others = source(changed("size", {5: 9})), source(changed("kind", {5: "café"})), source(CLEAN.replace("NA", "NB"))
    assert len({each.load().fingerprint for each in same}) == 1
    assert len({each.load().fingerprint for each in (same[0], *others)}) == 4


@cases(
    ("content", "settings", "message"),
    {
        "a URL": (CLEAN, {"test_path": "https://127.0.0.1/a.csv"}, "there is no file at"),
        "empty": ("", {}, "is empty"),
        "header alone": (text([]), {}, "no rows of data"),
        "cut off": (CLEAN[:-10], {"missing": "fill"}, "row 24 .* cut off"),
        "cut gzip": (gzip.compress(CLEAN.encode())[:-30], {"name": "a.csv.gz"}, "cut off"),
        "cut parquet": (PARQUET[:-30], {"name": "a.parquet"}, "cut off"),
        "cut npz": (npz(x=X)[:-30], {"name": "a.npz"}, "cut off"),
        "long rows": (CLEAN + "1,2,NA,tea,5\n" * 2, {}, "row 25 .* 4 cells"),
        "cut workbook": (b"PK", {"name": "a.xlsx"}, "cut off"),
        "cut arff": ("@relation r\n@attribute a real\n@attribute b real\n@data\n1", {"name": "a.arff"}, "cut off"),
        "cut libsvm": ("1 1:2 3:4\n0 2:", {"name": "a.svm"}, "as LIBSVM"),
        "json": ("[]", {"name": "a.json"}, "Save the table as CSV"),
        "utf-16": (CLEAN.encode("utf-16"), {}, "data.encoding=utf-16"),
        "uneven arrays": (npz(x=X, kind=[1, 2]), {"name": "a.npz"}, r"one length.*\(24, 5\)"),
        "cp1252": (CLEAN.encode("cp1252"), {}, "data.encoding"),
        "unknown encoding": (CLEAN, {"encoding": "ansi2"}, "encoding must be"),
        "no header": ("0,1,0\n1,1,0\n" * 9, {"target": None}, "data.header=false"),
        "no target": (CLEAN, {"target": "knd"}, "data.target: .* Did you mean 'kind'"),
        "unknown column": (CLEAN, {"exclude": ["id"]}, "data.exclude: there is no column 'id'"),
        "excluded target": (CLEAN, {"exclude": ["kind"]}, "both name 'kind'"),
        "no features": (CLEAN, {"exclude": NAMES[:3]}, "no columns left"),
        "twin names": (text(names=["a", "a", "b", "kind"]), {}, "several columns called 'a'"),
        "one class": (CLEAN.replace("café", "tea"), {}, "only one class, 'tea'"),
        "text for regression": (CLEAN, {"task": "regression"}, "'kind' in row 1 .* not a number"),
        "no label": (changed("kind", {2: ""}), {"missing": "refuse"}, "'kind' in row 3 .* no value"),
        "missing": (changed("size", {2: "N/A"}), {"missing": "refuse"}, "'size' in row 3 .* data.missing=drop"),
        "nothing complete": (changed("notes", [""] * 24), {"missing": "drop"}, "'notes' lacks 24"),
        "infinity": (changed("size", {2: "-inf"}), {}, "'size' in row 3 .* finite"),
        "overflow": (changed("size", {2: 1e39}), {}, "'size' in row 3 .* finite"),
        "stray word": (changed("size", {2: "big"}), {"missing": "drop"}, "'size' in row 3 .* 'big', not a number"),
        "underscore": (changed("size", {2: "1_2"}), {}, "'1_2', not a number"),
        "decimal commas": (
            changed("size", ["1,5", "2,5"] * 12),
            {"decimal": "point"},
            "'size' in row 1 .* data.decimal",
        ),
        "points after all": (CLEAN, {"decimal": "comma"}, "'size' .* data.thousands"),
        "thousands or decimals": (changed("size", ["1,500", "2"] * 12), {}, "thousands=true if that is 1500"),
        "points beside commas": ("a;b;kind\n" + "1,5;1.500;x\n2;2.250;y\n" * 9, {}, "decimal commas"),
        "mixed units": (changed("size", [f"{n} {'kg' if n % 2 else 'g'}" for n in range(24)]), {}, "not a number"),
        "day or month": (changed("day", ["01/02/2024", "02/02/2024"] * 12), {}, "'01/02/2024'.* data.day_first"),
        "no such date": (
            changed("day", [f"2024-02-{n}" for n in range(10, 34)]),
            {},
            "row 21 .*'2024-02-30', not a date",
        ),
        "order by text": (CLEAN, {"order_by": "région"}, "order_by needs numbers or dates"),
        "group and order": (CLEAN, {"order_by": "size", "group": "région"}, "null with data.order_by"),
        "identifier target": (changed("kind", [f"u{n}" for n in range(24)]), {}, "'kind' .* identifier"),
        "binarize": (changed("size", [0.5] * 24), {"binarize": True}, "0 to 1, but column 'net weight'"),
    },
)
def test_refusals_name_the_cause(source, content, settings, message):
    with pytest.raises(InputError, match=message):
        source(content, **settings).load()


def test_the_path_is_required():
    with pytest.raises(InputError, match="path="):
        File()


def test_a_pickle_is_never_loaded(source, monkeypatch):
    content = npz(x=X, kind=np.array(COLUMNS["kind"], object))
    monkeypatch.setattr(pickle, "load", pytest.fail)
    with pytest.raises(InputError, match=r"'kind'.*pickle is never loaded"):
        source(content, "a.npz").read()


@pytest.mark.parametrize("name", ["a[1].parquet", "a*.parquet", "a?.parquet", "kind=x/it's.parquet"])
def test_a_path_is_not_a_pattern(source, name):
    file = source(PARQUET, name)
    Path(file.path).with_name("a1.parquet").write_bytes(PARQUET)
    np.testing.assert_array_equal(file.read().x, X)


@pytest.mark.parametrize(("memory", "message"), [(800, "3 features"), (1200, "5 features")])
def test_data_beyond_memory_is_refused_before_and_after_one_hot_encoding(source, monkeypatch, memory, message):
    monkeypatch.setattr(NumPyBackend, "memory", lambda self: memory)
    with pytest.raises(InputError, match=message):
        source(PARQUET, "a.parquet").read()


def test_a_huge_file_is_refused_by_its_first_rows(source, monkeypatch):
    monkeypatch.setattr(NumPyBackend, "memory", lambda self: 10**9)
    file = source(text(ROWS * 1000))
    with Path(file.path).open("r+b") as sparse:
        sparse.truncate(10**10)
    with pytest.raises(InputError, match=r"\d\d\.\d GB.* 1\.0 GB"):
        file.read()


@cases(
    ("values", "settings", "classes"),
    {
        "few whole numbers": (["10", "2.0"] * 12, {}, [2, 10]),
        "many whole numbers": (range(24), {}, None),
        "fractions": ([0.5, 1.5] * 12, {}, None),
        "told regression": ([0, 1] * 12, {"task": "regression"}, None),
        "told classification": ([0.5, 1.5] * 12, {"task": "classification"}, [0.5, 1.5]),
        "true and false": (["TRUE", "false"] * 12, {}, [0, 1]),
        "codes keep their spelling": (["007", "1e3", "A"] * 8, {"categorical": ["kind"]}, ["007", "1e3", "A"]),
        "ranges": (["18-25", "26-40", "41+"] * 8, {}, ["18-25", "26-40", "41+"]),
    },
)
def test_the_task(source, values, settings, classes):
    assert source(changed("kind", list(values)), **settings).read().encoding.classes == classes


def test_numbers_can_be_declared_categorical(source):
    raw = source(changed("région", [5, 10, 75] * 8), categorical=["région"]).read()
    np.testing.assert_array_equal(raw.x, X)


def test_only_number_columns_are_standardised(source):
    train = source().load().train.x
    np.testing.assert_allclose(train[:, :2].std(axis=0), 1, rtol=1e-5)
    assert set(train[:, 2:].flat) == {0, 1}


def test_a_large_offset_costs_no_precision(source):
    far = source(changed("size", [size + 1.7e12 for size in COLUMNS["size"]])).load()
    np.testing.assert_allclose(far.train.x, source().load().train.x, atol=1e-5)


def test_missing_values_are_filled_from_the_training_rows(source):
    file = source(CLEAN + ",1,,tea\n", missing="fill", standardize=False)
    data = file.load()
    sizes = [ROWS[row][0] for row in data.rows.train if row < 24]
    x = np.concatenate([data.train.x, data.val.x, data.test.x])
    assert x[np.concatenate(data.rows) == 24].tolist() == [[np.median(sizes), 1, 0, 0, 0]]
    assert np.median(sizes) != np.median(COLUMNS["size"])


def test_a_test_file_is_matched_by_name(source, save):
    test = text([row[::-1] for row in ROWS[:5]], [name.upper() for name in NAMES[::-1]])
    data = source(test_path=save(test), standardize=False).load()
    np.testing.assert_array_equal(data.test.x, X[:5])
    assert len(data.train.x) + len(data.val.x) == 24
    with pytest.raises(InputError, match=r"'size' in row 2 of .*test\.csv"):
        source(test_path=save(changed("size", {1: ""}), "test.csv"), missing="refuse").load()


def test_the_description_says_what_was_understood(source):
    file = source("Sales\n" + changed("n", range(24)) + ",,,tea,\n", exclude=["size"], missing="drop")
    cafe, tea = ("/".join(str((rows % 2 == kind).sum()) for rows in file.load().rows) for kind in (0, 1))
    facts = ["15 train", "5 features", cafe, tea, "'net weight', 'n'", "'région' (3)", "'size'", "1 title", "1 of 25"]
    assert [fact for fact in facts if fact not in file.load().describe()] == []


def test_an_rbm_needs_no_target(source):
    data = source("a,b\n" + "0.25,0.75\n" * 10, target=None, binarize=True, standardize=False).load()
    assert not data.has_target
    assert data.test.x.tolist() == [[0, 1], [0, 1]]


def test_parquet_types(source, tmp_path):
    path = str(tmp_path / "typed.parquet")
    rows = [[n % 2 == 1, decimal.Decimal(n) / 4, datetime.date(2024, 1, 1)] for n in range(9)]
    pd.DataFrame(rows, columns=list("abd")).to_parquet(path)
    assert File(path=path, exclude=["d"]).read().x.tolist() == [[n % 2, n / 4] for n in range(9)]
    assert File(path=path, standardize=False).read().x[0, 2] == 54 * 365 + 13  # days since 1970


class TestRawRows:
    @pytest.fixture(scope="class")
    @staticmethod
    def encoding(tmp_path_factory):
        path = tmp_path_factory.mktemp("data") / "table.csv"
        path.write_text(CLEAN, "utf-8")
        encoding = File(path=str(path), target="kind").load().encoding
        return Encoding(**json.loads(json.dumps(dataclasses.asdict(encoding))))

    @pytest.mark.parametrize(
        "form",
        [
            lambda save: save(CLEAN),
            lambda save: Path(save(PARQUET, "new.parquet")),
            lambda save: list(csv.DictReader(io.StringIO(CLEAN))),
            lambda save: {name.upper(): COLUMNS[name] for name in NAMES[2::-1]},
            lambda save: pd.DataFrame(COLUMNS),
            lambda save: [row[:3] for row in ROWS],
        ],
        ids=["csv", "parquet", "dicts", "columns", "frame", "array"],
    )
    def test_become_the_inputs_of_training(self, encoding, source, save, form):
        file = source()
        np.testing.assert_array_equal(encoding.inputs(form(save))[file.load().rows.test], file.load().test.x)

    @pytest.mark.parametrize("row", [ROWS[1][:3], dict(zip(NAMES, ROWS[1], strict=True))])
    def test_may_be_a_single_row(self, encoding, row):
        np.testing.assert_array_equal(encoding.inputs(row), encoding.inputs(COLUMNS)[1:2])

    @pytest.mark.parametrize(
        ("rows", "message"),
        [
            ([["1x2", 2, "NA"]], "'size' in row 1 .* not a number"),
            ([["1 kg", 2, "NA"]], "in 'kg', which it was not in training"),
            ([[1, np.inf, "NA"]], "finite"),
            ([{"size": 1}], "no column 'net weight'"),
            ({"size": [1, 2], "net weight": [1]}, "one length"),
            ([[1, 2]], "rows of 3 values"),
            (np.empty((0, 3)), "no rows"),
        ],
    )
    def test_are_refused_with_the_cause(self, encoding, rows, message):
        with pytest.raises(InputError, match=message):
            encoding.inputs(rows)


def test_tables_that_take_turns_are_each_read_once(source, monkeypatch):
    reads, read = [], File.read
    monkeypatch.setattr(File, "read", lambda self: reads.append(self) or read(self))
    files = [source() for _ in range(10)]
    for file in files * 2:
        file.load()
    assert reads == files


def test_a_file_is_read_once_for_all_its_splits_and_again_when_it_changes(source, monkeypatch):
    reads, read = [], File.read
    monkeypatch.setattr(File, "read", lambda self: reads.append(self) or read(self))
    file = source(changed("size", {3: ""}), missing="fill")
    assert len({dataclasses.replace(file, replicate=r, split_seed=r).load().fingerprint for r in range(40)}) == 1
    assert file.load() is file.load()
    assert len(reads) == 1
    Path(file.path).write_text(text(ROWS[:20]), "utf-8")
    assert sum(map(len, file.load().rows)) == 20
