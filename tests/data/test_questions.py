"""Where a table has two readings that score differently, a new run asks, and each override that it offers works."""

import re

import numpy as np
import pandas as pd
import pytest

import runner
from runner.data import File
from runner.settings import InputError
from tests.data.support import cases, pasted

N = np.arange(300)
RANDOM = np.random.default_rng(0)
WALKS = pd.DataFrame(RANDOM.normal(size=(300, 4)).cumsum(axis=0).round(3), columns=list("abcy"))
NOISE = pd.DataFrame(RANDOM.normal(size=(300, 4)).round(3), columns=list("abcy"))
DAYS = pd.date_range("2024-01-01", periods=300)
PATIENTS = NOISE.assign(y=(NOISE.y > 0).to_numpy()[N // 10])
ORDER, GROUP = ["data.order_by=day", "data.order_by=false"], ["data.group=patient", "data.group=false"]


def offers(question):
    return re.findall(r"data\.\w+=\w+", question)


@pytest.fixture
def file(save):
    return lambda table, **settings: File(path=save(table.to_csv(index=False)), target="y", **settings)


@cases(
    ("table", "settings", "wanted"),
    {
        "dates": (WALKS.assign(day=DAYS), {}, ORDER),
        "the latest first": (WALKS.assign(day=DAYS[::-1]), {}, ORDER),
        "dates that are no feature": (WALKS.assign(day=DAYS), {"exclude": ["day"]}, ORDER),
        "a total so far": (WALKS.assign(day=DAYS, y=WALKS.y.abs().cumsum()), {}, ORDER),
        "classes": (WALKS.assign(day=DAYS, y=N // 40 % 2), {}, ORDER),
        "one series after another": (WALKS.assign(day=DAYS[N % 30]), {}, ORDER),
        "years and dates": (WALKS.assign(year=2000 + N // 60, day=DAYS), {}, ORDER),
        "days as a spreadsheet numbers them": (WALKS.assign(day=45292 + N), {}, ORDER),
        "years": (WALKS.assign(Year=1700 + N), {}, ["data.order_by=Year", "data.order_by=false"]),
        "patients": (PATIENTS.assign(patient=[f"P{n}" for n in N // 10]), {}, GROUP),
        "numbered patients": (PATIENTS.assign(patient=N // 10), {}, GROUP),
        "class codes": (NOISE.assign(y=N % 26 + 1), {}, ["data.task=classification", "data.task=regression"]),
        "copies": (NOISE.iloc[N % 200], {}, ["data.repeats=drop", "data.repeats=keep"]),
    },
)
def test_a_question_offers_each_reading(file, table, settings, wanted):
    with pytest.raises(InputError) as question:
        file(table, **settings).require_answers()
    assert offers(str(question.value)) == wanted
    for offer in wanted:
        file(table, **settings | pasted(offer)).require_answers()


@cases(
    "table",
    {
        "unrelated neighbours": NOISE.assign(day=DAYS),
        "sorted by the target": NOISE.assign(day=DAYS, year=2000 + N // 30).sort_values("y"),
        "sorted by the class, then the date": NOISE.assign(day=DAYS, y=NOISE.y > 0).sort_values(["y", "day"]),
        "sorted by an id": WALKS.assign(id=N + 1900),
        "times of day": WALKS.assign(time=pd.date_range("2024-01-01", periods=300, freq="h").strftime("%H:%M")),
        "months that start again": WALKS.assign(month=N % 12 + 1),
        "a few copies": NOISE.iloc[N % 290],
        "a few kinds of thing": NOISE.assign(kind=[f"k{n}" for n in N % 12], y=N % 12 % 2),
    },
)
def test_other_tables_need_no_answer(file, table):
    assert file(table).require_answers() is None


def test_dropped_repeats_leave_each_row_once_and_a_test_file_whole(file, save):
    assert file(NOISE.iloc[N % 200], repeats="drop").load().fingerprint == (
        file(NOISE.iloc[N[100:] % 200]).load().fingerprint
    )
    test_path = save(NOISE.iloc[[0, 0, 1]].to_csv(index=False))
    data = file(NOISE, test_path=test_path, repeats="drop").load()
    assert data.raw.y.tolist() == NOISE.y.iloc[[*N[2:], 0, 0, 1]].tolist()


def test_a_series_is_not_trained_on_until_its_split_is_chosen(project, save):
    command = [f"data.path={save(WALKS.assign(day=DAYS).to_csv(index=False))}", "data.target=y", "tracking=none"]
    question = project.run(*command, "hydra.run.dir=asked", status=2)
    assert not (project.path / "asked").exists()
    scores = []
    for number, offer in enumerate(offers(question)):
        project.run(*command, offer, f"hydra.run.dir={number}")
        scores.append(runner.results(project.path / str(number)).table["test/rmse"].item())
    assert scores[0] > 2 * scores[1]  # neighbours flatter the random split
