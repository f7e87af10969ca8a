import numpy as np
import pytest

from runner.data import Digits, Frame


def clean(seed, rows=300):
    """Numbers, counts and categories, with a noisy target: a number, or 2 to 4 classes."""
    random = np.random.default_rng(seed)
    x = random.normal(size=(rows, 4))
    signal = x @ random.normal(size=4) + random.normal(size=rows) * random.uniform(0.3, 1)
    classes = np.searchsorted(np.quantile(signal, np.arange(1, seed % 4 + 1) / (seed % 4 + 1)), signal)
    return {
        "x": x.round(3),
        "income": random.lognormal(10, 1, rows).round(),
        "age": random.integers(18, 80, rows),
        "town": random.choice([f"t{n}" for n in range(random.integers(2, 30))], rows),
        "y": classes if seed % 4 else signal,
    }


def warnings(table, **settings):
    return "\n".join(Frame(table, "y", **settings).load().warnings)


@pytest.mark.parametrize("seed", range(12))
def test_a_clean_table_gets_none(seed):
    assert warnings(clean(seed)) == ""


def test_years_are_no_counter():
    assert warnings(clean(0) | {"year": np.arange(1700, 2000)}) == ""


def test_digits_get_none():
    assert Digits().load().warnings == Digits(binarize=True, replicate=3).load().warnings == ()


def test_a_few_categories_may_repeat_by_chance():
    assert warnings({"x": np.random.default_rng(0).integers(3, size=(300, 4)), "y": clean(1)["y"]}) == ""


NUMBER, CLASSES, N = clean(0), clean(1), np.arange(300)
CASES = {  # each with what its warning must name
    "repeats": ({key: CLASSES[key][N % 30] for key in "xy"}, "data.repeats=drop"),
    "a copy in words": (CLASSES | {"leak": np.array(["no", "yes"])[CLASSES["y"]]}, "data.exclude=[leak]"),
    "a refund": (CLASSES | {"leak": CLASSES["y"] * NUMBER["income"]}, "data.exclude=[leak]"),
    "a function": (NUMBER | {"leak": np.exp(NUMBER["y"])}, "data.exclude=[leak]"),
    "a sum": (NUMBER | {"leak": NUMBER["y"] - NUMBER["age"] / 50}, "'age', 'leak'"),
    "a few groups": (NUMBER | {"kind": [f"k{n}" for n in N % 12], "y": N % 12 % 2}, "data.group=kind"),
    "a counter": (NUMBER | {"instant": N + 1}, "data.exclude=[instant]"),
    "an id": (NUMBER | {"store_id": N % 9}, "data.categorical=[store_id]"),
    "totals below a row with no target": (
        {"a": [0, *NUMBER["age"], NUMBER["age"].sum()], "y": [np.nan, *NUMBER["y"], 0]},
        "row 302",
    ),
    "a lone class": (CLASSES | {"y": np.append(CLASSES["y"][1:], 7)}, "class 7"),
    "few rows": ({key: value[:60] for key, value in NUMBER.items()}, "12 test rows"),
}


@pytest.mark.parametrize(("table", "named"), CASES.values(), ids=CASES)
def test_a_hollow_score_is_called_out(table, named):
    assert named in warnings(table)


def test_all_rows_train_and_the_scores_are_said_not_to_be_held_out():
    data = Frame(CLASSES, "y", all_rows=True).load()
    assert sorted(data.rows.train) == list(N)
    assert ["not held out" in warning for warning in data.warnings] == [True]


def test_rows_that_recur_with_other_targets_are_no_copies():
    random = np.random.default_rng(0)
    plan, age = random.integers(8, size=800), random.integers(18, 70, 800)
    table = {"plan": [f"p{n}" for n in plan], "fee": 5 + 1.5 * plan, "quota": 100 + 20 * plan, "age": age}
    assert warnings(table | {"y": random.random(800) < (plan + 1) / 9}) == ""


@pytest.mark.parametrize("gap_means", [0, 2.5])
def test_a_sum_is_found_among_gaps_and_its_remedy_leaves_columns(gap_means):
    random = np.random.default_rng(0)
    base, y, fee = random.uniform(5, 35, 300), random.uniform(0, 6, 300), random.choice([np.nan] * 5 + [1, 4], 300)
    table = {"base": base, "fee": fee, "total": base + np.nan_to_num(fee, nan=gap_means) + y, "y": y}
    assert warnings(table).endswith("'data.exclude=[total]'")
    assert warnings(table, exclude=["total"]) == ""


@pytest.mark.parametrize(("noise", "gaps"), [(0.002, 0.1), (0.002, 0), (0.1, 0.1)])
def test_a_column_for_each_year_is_no_leak_and_its_gaps_take_one_line(noise, gaps):
    random = np.random.default_rng(0)
    sizes = random.lognormal(8, 1.5, (300, 1)) * np.exp(random.normal(0.02, noise, (300, 60)).cumsum(axis=1))
    cells = np.where(random.random(sizes.shape) < gaps, "..", sizes.astype(str))
    data = Frame({str(1960 + n): cells[:, n] for n in range(59)} | {"y": sizes[:, -1]}, "y").load()
    assert ["'..'" in text for text in data.warnings] == [True] * bool(gaps)
    assert data.describe().count("filled") == bool(gaps)


def test_dated_rows_get_a_hint_until_it_is_taken():
    table = NUMBER | {"sold on": np.datetime64("2024-01-01", "s") + N * 86400}
    assert "'data.order_by=\"sold on\"'" in Frame(table, "y").load().describe()
    assert "data.order_by" not in Frame(table, "y", order_by="sold on").load().describe()
