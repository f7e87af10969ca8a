"""Plots keep every peak, and users' text stays text."""

import io

import numpy as np
import pandas as pd

from runner.analysis.plots.runs import schedules_figure
from runner.analysis.report import Section, render
from runner.analysis.tables import Table
from runner.findings.curves import extremes
from tests.commands import read_csv


def test_thinning_keeps_the_peaks_that_even_sampling_misses():
    wave = np.abs(np.arange(32_000) % 100 - 50.0)
    wave[12_345] = 999
    assert np.ptp(wave[::100]) == 0
    kept = wave[extremes(wave)]
    assert len(kept) <= 1402
    assert ((kept == 50).sum(), (kept == 0).sum(), kept.max()) == (320, 320, 999)


def test_a_spreadsheet_takes_text_for_text_and_numbers_for_numbers(tmp_path):
    cells = ["=1+1", "@SUM(A1)", " +cmd", "-2+3", "-0.5", -1.25, 'a,"b"\nc', float("nan")]
    (tmp_path / "out.csv").write_bytes(Table({"=name": cells}).csv())
    read = [row["'=name"] for row in read_csv(tmp_path / "out.csv")]
    assert read == ["'=1+1", "'@SUM(A1)", "' +cmd", "'-2+3", "-0.5", "-1.25", 'a,"b"\nc', ""]


def test_pandas_reads_back_every_cell_and_digit():
    values = np.exp(np.random.default_rng(0).uniform(-50, 50, 4))
    columns = {"text": ["x,y", 'say "hi"', "é\r", None], "a,b": [*values], "gaps": [np.nan, np.inf, -np.inf, -0.5]}
    read = pd.read_csv(io.BytesIO(Table(columns).csv()))
    pd.testing.assert_frame_equal(read, pd.DataFrame(columns), check_exact=True)


def test_a_report_and_a_plot_take_markup_for_text():
    text = '<script>"$\\nonsense{$'
    figure = schedules_figure([(text, {"lr": np.ones(3)})])
    assert figure.png().startswith(b"\x89PNG")
    page = render(text, [Section(text, [text], Table({text: [text]}), figure, "name", {text: text}, [text])], {})
    assert "<script>" not in page
    assert page.count("&lt;script&gt;&#34;") == 9  # the first section's advice stands in for its heading
