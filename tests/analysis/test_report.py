"""A report puts its advice first, agrees with itself, and stands alone."""

import base64
import html
import json
import re
import shlex
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_hex

import runner
from runner.analysis.comparisons.result import ComparisonResult
from runner.analysis.digits import supported
from runner.analysis.latex import as_latex
from runner.analysis.tables import Table
from runner.findings.stored import Spending
from tests.commands import Project
from tests.support import numbers_in

QUIET = {"tracking": "none", "executor": {"workers": 1}}
ALONE = {"tracking": "none", "executor": {"workers": 0}}
COMPARISON = ["task=compare", "task.schedules=[linear,cosine]", "task.seeds=2", "task.rates=3"]
FLOAT = r"\begin{table}\centering\caption{Scores}{}\end{table}\clearpage"
SCHEDULES = ["constant", "linear", "triangular2"]

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::UserWarning")]


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    path = tmp_path_factory.mktemp("private") / "sales.csv"
    x = np.random.default_rng(0).standard_normal((2, 200))
    pd.DataFrame({"a": x[0], "b": x[1], "y": x[0] * x[1]}).to_csv(path, index=False)
    return {"path": str(path), "target": "y"}


@pytest.fixture(scope="module")
def compared(tmp_path_factory, data):
    options = {"across": {"train.steps": [15, 60]}, "seeds": 3, "rates": 3, "train": {"eval_every": 15}}
    return runner.compare(schedules=SCHEDULES, data=data, folder=tmp_path_factory.mktemp("study"), **options, **QUIET)


@pytest.fixture(scope="module")
def swept(tmp_path_factory):
    """At a rate of 30, two of three seeds diverge."""
    project = Project(tmp_path_factory.mktemp("sweep"))
    project.write("bowl.py", BOWL)
    grid = "schedule=linear,constant", "optimizer.lr=0.01,0.1,30", "seed=0,1,2"
    project.quick("-m", "model=function", "model.fn=bowl.fit", "data=none", "train.steps=10", *grid)
    return project, runner.results(project.latest)


BOWL = """
def fit(trial):
    if trial.schedule.peak > 1:
        return {"val/loss": 0.001 if trial.seed == 0 else float("nan")}
    return {"val/loss": 1 - sum(map(trial.schedule, range(10))) / 2 + 0.001 * trial.seed}
"""


@pytest.fixture(scope="module")
def judged(tmp_path_factory):
    runs = pd.DataFrame(
        {"candidate": ["α=1", "b"] * 4, "seed": np.arange(8) // 2, "score": [1, 2, 1.2, 2.1, 0.9, 2, 1, 2.3]}
    )
    return runner.judge(runs, maximize=False, folder=tmp_path_factory.mktemp("judged"))


@pytest.fixture(scope="module")
def on_data_sets(tmp_path_factory):
    """b is the best on most of twelve, and a on the rest."""
    random = np.random.default_rng(0)
    runs = pd.DataFrame(
        {"set": f"set number {number}", "candidate": name, "seed": seed, "score": random.normal(mean, 0.01)}
        for number in range(12)
        for name, mean in {"a": 0.7 + 0.2 * (number < 4), "b": 0.8, "c": 0.6, "d": 0.5}.items()
        for seed in range(3)
    )
    return runner.judge(runs, across="set", maximize=True, folder=tmp_path_factory.mktemp("sets"))


def page_of(result):
    return (result.folder / "report.html").read_text()


def words_of(result):
    return html.unescape(re.sub(r"<[^>]*>", " ", page_of(result).partition("</style>")[2]))


def downloads(result):
    links = re.findall(r'<a download="([^"]+)" href="data:[^,]+,([^"]*)"', page_of(result))
    return {name: base64.b64decode(content) for name, content in links}


def legend_colors(figure):
    (legend,) = figure.legends
    return {
        text.get_text(): to_hex(line.get_color()) for text, line in zip(legend.texts, legend.get_lines(), strict=True)
    }


def test_the_advice_comes_first_in_the_terminal_on_the_page_and_in_mlflow(compared, swept, judged):
    for result, advice in [
        (compared, "Under train.steps=15, use "),
        (swept[1], "Use schedule=constant optimizer.lr=0.1,"),
        (judged, "Use α=1."),
    ]:
        assert repr(result).startswith(advice)
        assert words_of(result).strip().removeprefix(result.title).strip().startswith(advice)
        assert result is judged or result.description().startswith(f"**{advice}")


def test_plotted_rates_equal_the_tables(compared):
    chosen = compared.trials.groupby(["condition", "candidate"])["optimizer.lr"].nunique()
    assert chosen.max() > 1, "the replicates must disagree, or any of them would do"
    for number, (_, table) in enumerate(compared.table.groupby("train.steps"), 1):
        wanted = dict(zip(table["candidate"], table["tuned lr"], strict=True))
        curves, rates = compared.figures[f"curves_{number}"], compared.figures[f"rates_{number}"]
        names = {color: name for name, color in legend_colors(curves).items()}
        peaks = {names[to_hex(line.get_color())]: line.get_ydata().max() for line in curves.axes[0].lines}
        rings = [line for line in rates.axes[0].lines if line.get_marker() == "o"]
        assert {names[to_hex(line.get_color())]: line.get_xdata()[0] for line in rings} == wanted
        assert peaks == pytest.approx(wanted)


def test_a_candidate_keeps_its_colour_everywhere(compared):
    orders = {tuple(table["candidate"]) for _, table in compared.table.groupby("train.steps")}
    assert len(orders) > 1, "the conditions must rank them differently"
    colors = legend_colors(compared.figures["conditions"])
    assert len(set(colors.values())) == 3
    for name, figure in compared.figures.items():
        if figure.legends:
            assert legend_colors(figure) == colors, name
            assert {to_hex(line.get_color()) for line in figure.axes[0].lines} == set(colors.values()), name
        else:
            labels = [label.get_text().partition(":")[0] for label in figure.axes[0].get_yticklabels()]
            dots = [line for line in figure.axes[0].lines if line.get_marker() in ("o", "D")]
            assert [to_hex(dot.get_color()) for dot in dots] == [colors[label] for label in labels], name


def test_each_export_is_reachable_from_the_page_alone(compared, swept, judged):
    for result in (compared, swept[1], judged):
        found = downloads(result)
        written = [path for path in result.folder.iterdir() if path.suffix in (".csv", ".tex", ".pdf")]
        assert written
        assert {path.name: path.read_bytes() for path in written}.items() <= found.items()
        pdfs = [content for name, content in found.items() if name.endswith(".pdf")]
        assert len(pdfs) == page_of(result).count("<img") > 0
        assert all(content.startswith(b"%PDF") and b"/Type3" not in content for content in pdfs)
        assert sum(name.endswith(".tex") for name in found) == page_of(result).count("<table")


def test_the_page_names_no_path_and_says_how_to_install_and_for_which_optimizer(compared, data):
    words = words_of(compared)
    assert data["path"] in repr(compared)
    assert "data.path=sales.csv" in words
    assert str(compared.folder.parent) not in words
    assert "install ." in words
    assert "for the optimizer sgd (momentum=0.9" in words


def test_a_schedule_without_a_name_is_read_from_the_pages_own_file(tmp_path, monkeypatch):
    result = runner.train(
        schedule="one_cycle", momentum="inverse", train={"steps": 20}, folder=tmp_path / "run", **QUIET
    )
    (tmp_path / "schedule.csv").write_bytes(downloads(result)["schedule.csv"])
    monkeypatch.chdir(tmp_path)
    exec(result.handover[0].code["The schedule"], made := {})
    assert made["schedule"].values.tolist() == result.schedule.values.tolist()
    assert made["schedule"].momenta.tolist() == result.schedule.momenta.tolist()


def test_a_few_dots_make_no_panel_and_no_race(compared):
    assert [axes.get_ylabel() for axes in compared.figures["curves_2"].axes] == ["learning rate", "training loss"]
    assert "common target" not in words_of(compared)


def test_a_config_that_lost_seeds_is_not_drawn_as_a_leader(swept):
    figures = swept[1].figures
    assert not [name for name in legend_colors(figures["curves"]) if "30" in name]
    by_rate = figures["settings"].axes[1]
    assert (by_rate.get_xscale(), by_rate.get_xticks().tolist()) == ("log", [0.01, 0.1, 30])
    assert by_rate.get_ylim()[0] > 0.3
    (image,) = figures["heat_map"].axes[0].images
    assert image.get_array().mask.tolist() == [[False, False, True]] * 2
    assert max(image.cmap.get_bad()[:3]) < 0.3


def test_the_comparison_that_a_sweep_suggests_runs(swept, tmp_path):
    project = Project(tmp_path)
    output = project.quick("-m", "model.hidden=[2],[8,8]", "optimizer=sgd,adam", "train.steps=10")
    for where, text, names in [(project, output, ["rank1", "rank2", "rank3"]), (swept[0], repr(swept[1]), ["linear"])]:
        command = re.search("whether the lead is real: (.*)", text)[1]
        plan = where.run(*shlex.split(command)[3:], "task.dry_run=true")
        assert all(name in plan for name in names)


def test_scores_have_the_digits_of_their_intervals_and_line_up():
    assert supported([3.27639, 3.2881], 0.0005) == ["3.27639", "3.28810"]
    assert supported([1234.56, 987.6], 21) == ["1235", "988"]
    assert Table({"rate": [0.1, 30, 0.025]}).text().splitlines() == ["  rate", " 0.1", "30", " 0.025"]


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs LaTeX")
@pytest.mark.parametrize(("preamble", "place"), [("", "{}"), (r"\usepackage{booktabs}", FLOAT)])
def test_tables_compile_and_fit_a_default_article(compared, judged, on_data_sets, tmp_path, preamble, place):
    names = ["α=0.5 β₂ µ <|>", "[x] 100% a_b ^~\\ {#}", "*é ñ ŁÖ ą 学习率", "W" * 60, "schedule=triangular2 " * 4]
    wide = {f"data set {number}, with a long name": [-0.5, 1e-9, 12345.0, None, 3.25] for number in range(12)}
    tables = [Table({"name": names, "again": names} | wide), Table({"row": range(150)}), Table({"name": names * 12})]
    texts = list(map(as_latex, tables))
    for result in (compared, judged, on_data_sets):
        texts += [text for name, text in downloads(result).items() if name.endswith(".tex")]
    for number, text in enumerate(texts):
        (tmp_path / f"{number}.tex").write_bytes(text)
    body = "\n".join(place.replace("{}", rf"\input{{{number}}}") for number in range(len(texts)))
    (tmp_path / "a.tex").write_text(rf"\documentclass{{article}}{preamble}\begin{{document}}{body}\end{{document}}")
    log = subprocess.run(["pdflatex", "-halt-on-error", "a.tex"], cwd=tmp_path, capture_output=True, text=True).stdout
    assert "Output written" in log
    assert not re.search("Overfull|Float too large|Missing character", log)


def test_an_interval_stays_beside_its_mean_and_its_name_however_wide_the_table():
    columns = {key: [1234.5] for number in range(9) for key in (f"mean{number}", f"± {number}")}
    parts = as_latex(Table({"set": ["s"], "name": ["n"]} | columns, labels=2)).decode().split("\\toprule\n")
    headers = [part.partition(" \\\\\n")[0].split(" & ") for part in parts[1:]]
    assert len(headers) > 1
    assert all(each[:2] == ["set", "name"] and each[-1].startswith("±") for each in headers)
    assert [header for each in headers for header in each[2:]] == list(columns)


@pytest.mark.parametrize("width", [390, 1280])
def test_a_wide_table_keeps_its_names_in_view_and_its_headers_over_their_columns(on_data_sets, page, width):
    page.set_viewport_size({"width": width, "height": 800})
    page.set_content(page_of(on_data_sets))
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    box = page.locator(".scroll", has=page.locator("th", has_text="set number 11"))
    assert box.evaluate("box => { box.scrollLeft = 1e6; return box.scrollLeft }") > 100
    places = "row => [...row.cells].map(cell => cell.getBoundingClientRect().left)"
    headers, cells = (box.locator("tr").nth(row).evaluate(places) for row in (0, 1))
    assert headers == cells
    assert cells[0] == pytest.approx(box.bounding_box()["x"], abs=1)


def test_tables_of_scores_hold_numbers(compared, on_data_sets):
    for result, name, key in (compared, "conditions.csv", "test/loss"), (on_data_sets, "scores.csv", "score"):
        scores = pd.read_csv(result.folder / name, index_col=0).astype(float)
        assert sorted(scores.iloc[:, ::2].to_numpy().flat) == pytest.approx(sorted(result.table[key]))
        assert sorted(scores.iloc[:, 1::2].to_numpy().flat) == pytest.approx(sorted(result.table["± 95%"]))


def test_across_data_sets_the_advice_names_one_candidate(on_data_sets):
    (advice,) = re.findall('<div class="advice">(.*?)</div>', page_of(on_data_sets))
    assert advice.lower().count("use ") == 1
    assert f"Use {on_data_sets.overall['candidate'][0]}," in advice


def test_each_condition_has_its_own_margin_and_its_own_curves(compared):
    conditions = json.loads((compared.folder / "verdict.json").read_text())["conditions"]
    margins = {f"{each['margin']:.2g}" for each in conditions}
    assert len(margins) == 2
    assert margins <= set(numbers_in(repr(compared)))
    assert margins <= set(numbers_in(words_of(compared)))
    for number, steps in enumerate([15, 60], 1):
        assert re.search(f'<img alt="[^"]*={steps}\\b[^"]*curves', page_of(compared))
        assert compared.figures[f"curves_{number}"].axes[0].lines[0].get_xdata()[-1] == steps - 1


def test_the_last_panel_is_each_curves_gap_to_the_leader_however_the_seeds_differ(tmp_path):
    def fit(trial):
        luck, lag = trial.seed * 3, trial.config["model"]["settings"]["lag"]
        for step in range(len(trial.schedule)):
            trial.log(step, {"val/loss": luck + 1 / (1 + step) + lag * step, "train/loss": trial.schedule(step)})
        return {"val/loss": luck + lag}

    lags = "+model.settings.lag=0,0.001"
    result = runner.sweep(lags, model=fit, data="none", seed=range(2), train={"steps": 30}, folder=tmp_path, **ALONE)
    axes = result.figures["curves"].axes[-1]
    assert not axes.collections
    np.testing.assert_allclose([line.get_ydata() for line in axes.lines], [[0] * 10, np.arange(20, 30) / 1000])


def bowl(trial):
    """The rate matters much and is best at 0.001, the width a little, and the name not at all."""
    width = trial.config["model"]["settings"]["width"]
    noise = np.random.default_rng([trial.seed, int(1e6 * trial.schedule.peak)]).normal(0, 0.002)
    return {"val/loss": 1 + np.log10(trial.schedule.peak / 0.001) ** 2 + 0.2 * (width - 0.5) ** 2 + noise}


def tuning(folder, rate, rates):
    overrides = "model.settings.width=0.5", "model.settings.name=a", f"optimizer.lr={rate}", "train.steps=10"
    vary = {"lr": rates, "width": "0..1.5", "name": ["a", "b"]}
    return runner.tune(*overrides, model=bowl, data="none", vary=vary, budget=22, short=None, folder=folder, **ALONE)


def test_a_tuning_gives_its_gain_what_was_tried_what_matters_and_that_the_rate_is_at_its_edge(tmp_path):
    result = tuning(tmp_path, 0.1, "0.01..1")
    (pair,) = result.pairs.itertuples()
    said = [float(text) for text in numbers_in(result.sentences[0].partition(". ")[2])]
    assert said[:3] == pytest.approx([pair.difference, pair.low, pair.high], abs=1e-3)
    assert result.recipe["optimizer.lr"] == 0.01
    assert "a lower one" in result.sentences[0]
    tried, shares = (pd.read_csv(tmp_path / name) for name in ("tried.csv", "importance.csv"))
    assert tried["trainings"].sum() == json.loads((tmp_path / "verdict.json").read_text())["spent_on"]["tuning"]
    assert len(result.figures["tried"].axes) == 3
    assert (shares["setting"][0], list(shares)) == ("optimizer.lr", ["setting", "estimated share"])
    assert shares["estimated share"][0] > 0.8


def test_a_tuning_that_finds_nothing_better_offers_no_other_settings(tmp_path):
    result = tuning(tmp_path, 0.001, "0.0001..0.01")
    assert result.sentences[0].startswith("Keep today")
    assert "optimizer.lr=" not in repr(result)


def test_a_budget_counts_its_launches_and_forecasts_nothing():
    result = runner.results(Path(__file__).parents[1] / "records/format_3/budget_finished")
    assert "undecided" in result.pairs["verdict"].tolist()
    assert not [text for text in result.sentences if "takes about" in text]
    spending = Spending(spent=24.6, launches=85, budget=25)
    result = ComparisonResult(replace(result.findings, spending=spending), result.study)
    assert numbers_in(result.sentences[-1]) == ["24.6", "25", "85"]


def test_no_bound_is_given_that_is_larger_than_the_scores():
    returns = {"candidate": [*"aaabbb"], "seed": [0, 1, 2] * 2, "return": [500, 500, 20, 30, 480, 500]}
    result = runner.judge(returns, score="return", maximize=True)
    assert -result.pairs["low"][0] > 500
    assert not numbers_in(result.sentences[0])


def test_a_command_ends_with_the_advice_the_table_what_to_run_and_the_report(tmp_path):
    project = Project(tmp_path)
    for arguments, header in [([], "score"), (["-m", "schedule=linear,cosine"], "rank"), (COMPARISON, "candidate")]:
        *_, table, commands = project.quick(*arguments, "train.steps=10", "executor.workers=1").split("\n\n")
        assert table.startswith(header)
        *commands, last = commands.splitlines()
        assert commands
        assert all("runner " in line for line in commands)
        assert (tmp_path / last.split()[-1]) == project.latest / "report.html"


@pytest.mark.parametrize("page_name", ["python.md", "judging.md"])
def test_every_attribute_that_the_docs_list_can_be_read(compared, on_data_sets, page_name):
    rows = re.findall(r"^\| (`\..*?) \|", (Path(__file__).parents[2] / "docs" / page_name).read_text(), re.MULTILINE)
    names = set(re.findall(r"`\.(\w+)", " ".join(rows)))
    assert {"leader", "table", "pairs", "figures"} <= names
    made = on_data_sets if page_name == "judging.md" else compared
    results = [made, runner.results(made.folder)]
    if "suggested" in names:
        assert runner.results(Path(__file__).parents[1] / "records/format_1/range_test").suggested > 0
    for result in results:
        assert [name for name in names - {"suggested"} if getattr(result, name) is None] == []
        assert (result.sentences, result.outcome) == (made.sentences, "completed")
        pd.testing.assert_frame_equal(result.table, made.table)
        pd.testing.assert_frame_equal(result.overall, made.overall)


def test_a_stored_comparison_opens_to_its_table_without_the_slow_libraries(compared):
    code = f"import runner, sys; runner.results({str(compared.folder)!r}).table; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert {"hydra", "matplotlib", "mlflow", "numba", "scipy"}.isdisjoint(loaded)


def test_a_command_writes_its_report_without_pandas(tmp_path):
    command = [sys.executable, "-X", "importtime", "-m", "runner", *COMPARISON, "train.steps=10", "tracking=none"]
    project = Project(tmp_path)
    imports = subprocess.run(command, cwd=tmp_path, env=project.environment, capture_output=True, text=True, check=True)
    assert " matplotlib\n" in imports.stderr
    assert " pandas\n" not in imports.stderr
