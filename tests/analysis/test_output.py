"""Plots keep every peak, and users' text stays text."""

import csv
import io

import numpy as np
import pandas as pd
import pytest

from runner.analysis.plots.runs import schedules_figure
from runner.analysis.report import Section, render
from runner.analysis.tables import CSV_BLOCK_ROWS, Table, csv_blocks, frame
from runner.findings.curves import extremes
from tests.commands import read_csv


def as_csv(table):
    """A DataFrame and lists give the same bytes."""
    written = b"".join(csv_blocks(table))
    if len(table.columns) > 1:
        assert Table(table.to_dict("list")).csv() == written
    return written


def test_thinning_keeps_the_peaks_that_even_sampling_misses():
    wave = np.abs(np.arange(32_000) % 100 - 50.0)
    wave[12_345] = 999
    assert np.ptp(wave[::100]) == 0
    kept = wave[extremes(wave)]
    assert len(kept) <= 3002
    assert ((kept == 50).sum(), (kept == 0).sum(), kept.max()) == (320, 320, 999)


def test_a_spreadsheet_takes_text_for_text_and_numbers_for_numbers(tmp_path):
    cells = ["=1+1", "@SUM(A1)", " +cmd", "-2+3", "-0.5", -1.25, 'a,"b"\nc', float("nan")]
    (tmp_path / "out.csv").write_bytes(as_csv(frame({"=name": cells})))
    read = [row["'=name"] for row in read_csv(tmp_path / "out.csv")]
    assert read == ["'=1+1", "'@SUM(A1)", "' +cmd", "'-2+3", "-0.5", "-1.25", 'a,"b"\nc', ""]


@pytest.mark.parametrize("names", [["text", "a,b", "whole", "count", "label", "flag", "mixed"], ["text"], ["whole"]])
@pytest.mark.parametrize("rows", [0, 4])
def test_csv_is_written_as_the_csv_module_writes_it(names, rows):
    columns = {
        "text": ["007", 'say "hi"', "", "é\r"],
        "a,b": np.array([0.1, -2.5, 1 / 3, 1e-12], np.float32),
        "whole": [1.0, -0.0, 1e15, -float("inf")],
        "count": [1, 2, 3, 2**62],
        "label": pd.Categorical(["x,y", "z", "x,y", "z"]),
        "flag": [True, False, True, False],
        "mixed": [None, [1, 2], 1.0, "x"],
    }
    table, wanted = frame({name: columns[name] for name in names})[:rows], io.StringIO()
    csv.writer(wanted).writerows([names, *table.itertuples(index=False)])
    assert as_csv(table) == wanted.getvalue().encode()


def test_numbers_in_csv_keep_every_digit():
    values = np.exp(np.random.default_rng(0).uniform(-50, 50, CSV_BLOCK_ROWS + 9))
    assert list(map(float, as_csv(frame({"x": values})).split()[1:])) == values.tolist()
    assert as_csv(frame({"x": [np.nan], "y": [np.inf]})) == b"x,y\r\n,inf\r\n"


def test_a_report_and_a_plot_take_markup_for_text():
    text = '<script>"$\\nonsense{$'
    figure = schedules_figure([(text, {"lr": np.ones(3)})])
    assert figure.png().startswith(b"\x89PNG")
    page = render(text, [Section(text, [text], Table({text: [text]}), figure, "name", {text: text}, [text])], {})
    assert "<script>" not in page
    assert page.count("&lt;script&gt;&#34;") == 9  # the first section's advice stands in for its heading
