"""A report puts its advice first, agrees with itself, and stands alone."""

import base64
import html
import re
import shlex
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_hex

import runner
from runner.analysis.digits import supported
from runner.analysis.latex import as_latex
from runner.analysis.tables import Table
from tests.commands import Project

QUIET = {"tracking": "none", "executor": {"workers": 1}}
SCHEDULES = ["constant", "linear", "triangular2"]

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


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


@pytest.mark.slow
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
    assert Table({"rate": [0.1, 30, 0.025]}).text().splitlines()[1:] == [" 0.1", "30", " 0.025"]


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs LaTeX")
@pytest.mark.parametrize("preamble", ["", r"\usepackage{booktabs}"])
def test_tables_compile_and_fit_a_default_article(compared, judged, tmp_path, preamble):
    names = ["α=0.5 β₂ µ", "[x] 100% a_b ^~\\ {#}", "*é ñ ą 学习率", "W" * 60, "schedule=triangular2 " * 4]
    wide = {f"data set {number}, with a long name": [-0.5, 1e-9, 12345.0, None, 3.25] for number in range(12)}
    tables = [as_latex(Table({"name": names, "again": names} | wide)), as_latex(Table({"row": range(150)}))]
    tables += [text for result in (compared, judged) for name, text in downloads(result).items() if ".tex" in name]
    body = "\n".join(table.decode() for table in tables)
    (tmp_path / "a.tex").write_text(rf"\documentclass{{article}}{preamble}\begin{{document}}{body}\end{{document}}")
    log = subprocess.run(["pdflatex", "-halt-on-error", "a.tex"], cwd=tmp_path, capture_output=True, text=True).stdout
    assert "Output written" in log
    assert "Overfull" not in log


@pytest.mark.slow
def test_a_command_writes_its_report_without_pandas(tmp_path):
    arguments = ["task=compare", "task.seeds=2", "task.rates=3", "train.steps=10", "tracking=none"]
    command = [sys.executable, "-X", "importtime", "-m", "runner", *arguments]
    project = Project(tmp_path)
    imports = subprocess.run(command, cwd=tmp_path, env=project.environment, capture_output=True, text=True, check=True)
    assert " matplotlib\n" in imports.stderr
    assert " pandas\n" not in imports.stderr
